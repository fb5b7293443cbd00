"""An architecture's layers as Keras models."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.models.family import Weights
from eartune.models.networks.architecture import Architecture, Layout
from eartune.models.networks.backend import keras, tf


class Network:
    """Two Keras models: `front` sees real examples, and `head` sees its outputs after mixup."""

    def __init__(self, architecture: Architecture, layout: Layout) -> None:
        inputs = keras.Input(layout.shape)
        filled = keras.Input(())
        outputs = architecture.before_mixup(inputs, layout)
        self.front = None if outputs is inputs else keras.Model(inputs, outputs)
        mixed = keras.Input(outputs.shape[1:])
        self.head = keras.Model([mixed, filled], architecture.logits(mixed, filled, layout))
        self.parts = [part for part in (self.front, self.head) if part is not None]
        self._traced_forward = trace(
            self._forward, tf.TensorSpec((None, *layout.shape)), tf.TensorSpec([None])
        )

    @property
    def layers(self) -> list[Any]:
        return [layer for part in self.parts for layer in part.layers]

    def logits(self, windows: Floats, filled: Floats) -> Floats:
        """The raw outputs for these windows, without dropout or mixup."""
        return self._traced_forward(windows, filled).numpy()

    def get_weights(self) -> Weights:
        """The weights, each named by its place in Keras's order."""
        arrays = [array for part in self.parts for array in part.get_weights()]
        return {str(number): np.asarray(array) for number, array in enumerate(arrays)}

    def set_weights(self, weights: Weights) -> None:
        variables = [variable for part in self.parts for variable in part.weights]
        for number, variable in enumerate(variables):
            variable.assign(weights[str(number)])

    def _forward(self, windows: Any, filled: Any) -> Any:
        if self.front is not None:
            windows = self.front(windows)
        return self.head([windows, filled])


def trace(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """A function of NumPy arrays that runs as a graph, which is traced at its first call."""

    @cache
    def graph() -> Any:
        return tf.function(function, autograph=False).get_concrete_function(*specs)

    return lambda *arrays: graph()(*tf.nest.map_structure(tf.constant, arrays))
