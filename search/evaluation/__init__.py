"""Scoring stored models on held-out examples. Nothing else scores a test part of theirs."""
