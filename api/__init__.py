"""Eartune: experiment-tracked hyperparameter search for speech classification."""
