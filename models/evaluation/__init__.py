"""Scores, intervals and comparisons of predictions."""
