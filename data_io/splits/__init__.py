"""Dividing corpora into parts and folds."""
