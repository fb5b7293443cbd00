"""TensorFlow and Keras, imported without their start-up noise."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

__all__ = ["ON_GPU", "keras", "tf"]

STDERR = 2

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
# Without this, the first worker takes a card's whole memory.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


@contextmanager
def _native_stderr_silenced() -> Iterator[None]:
    """TensorFlow's C++ code writes some of its notices before any log level applies."""
    sys.stderr.flush()
    original = os.dup(STDERR)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), STDERR)
    try:
        yield
    finally:
        os.dup2(original, STDERR)
        os.close(original)


with _native_stderr_silenced():
    import keras
    import tensorflow as tf

    ON_GPU = bool(tf.config.list_physical_devices("GPU"))
