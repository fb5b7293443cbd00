"""Seeded synthetic corpora, for demos, tests and benchmarks. They hold no real speech."""
