"""Extractors, the feature cache, normalisation and context windows."""
