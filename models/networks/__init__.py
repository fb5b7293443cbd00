"""Keras families and their one training loop.

The modules `backend`, `keras_builder`, `layers`, `network`, `step`, `training` and `transformer`
import TensorFlow. A family imports them only inside the methods that need them, so reading a study
stays quick, and a built-in family predicts without TensorFlow.
"""
