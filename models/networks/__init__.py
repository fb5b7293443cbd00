"""Keras families and their one training loop. Only `fit` and `predictor` import TensorFlow."""
