"""TensorFlow and Keras, imported without their start-up noise."""

import os
import sys

__all__ = ["keras", "tf"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
# Without this, the first worker takes a card's whole memory.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

# Some of it is written by C++ before any log level applies.
sys.stderr.flush()
_stderr = os.dup(2)
with open(os.devnull, "w") as _nowhere:  # noqa: PTH123
    os.dup2(_nowhere.fileno(), 2)
try:
    import keras
    import tensorflow as tf

    ON_GPU = bool(tf.config.list_physical_devices("GPU"))
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
