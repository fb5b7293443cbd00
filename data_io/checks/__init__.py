"""Describing a corpus, and finding what would spoil its results."""
