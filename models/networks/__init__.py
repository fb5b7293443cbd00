"""Keras families and their one training loop.

The modules `backend`, `layers`, `network`, `step` and `training` import TensorFlow. A family
imports them only inside the methods that train or predict, so reading a study stays quick.
"""
