"""A family's layers as a Keras model, and its predictions for whole utterances."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.inputs import Inputs
from eartune.features.parameters import Params
from eartune.features.windows import Windows, sliding_windows
from eartune.models.family import Predictor, Weights
from eartune.models.networks.backend import keras, tf
from eartune.models.networks.family import Layout, NetworkFamily
from eartune.models.tasks.classification import softmax

# Inputs are cut this many numbers at a time, so that a corpus need not fit in memory.
NUMBERS_AT_ONCE = 1 << 21


class Network:
    """`front` sees real examples, and `head` its outputs after mixup."""

    def __init__(self, family: NetworkFamily, layout: Layout) -> None:
        inputs, filled = keras.Input(layout.shape), keras.Input(())
        outputs = family.before_mixup(inputs, layout)
        self.front = None if outputs is inputs else keras.Model(inputs, outputs)
        mixed = keras.Input(outputs.shape[1:])
        logits = family.logits(mixed, filled, layout)
        self.head = keras.Model([mixed, filled], logits)
        self.parts = [part for part in (self.front, self.head) if part is not None]

    def __call__(self, inputs: Any, filled: Any) -> Any:
        return self.head([inputs if self.front is None else self.front(inputs), filled])

    def get_weights(self) -> Weights:
        arrays = [weight for part in self.parts for weight in part.get_weights()]
        return {str(number): np.asarray(array) for number, array in enumerate(arrays)}

    def set_weights(self, weights: Weights) -> None:
        variables = [variable for part in self.parts for variable in part.weights]
        for number, variable in enumerate(variables):
            variable.assign(weights[str(number)])


def window_frames(family: NetworkFamily, inputs: Inputs, params: Params) -> int:
    if not inputs.rate:
        return 1
    step = family.frames_to_a_step(params)
    return max(-(-round(params["window"] * inputs.rate) // step), 1) * step


def window_size(inputs: Inputs, frames: int) -> int:
    return int(np.prod([frames if size is None else size for size in inputs.shape]))


def filled_shares(inputs: Inputs, windows: Windows, frames: int) -> Floats:
    return np.minimum((inputs.lengths[windows.owners] - windows.starts) / frames, 1).astype("f4")


def probabilities(
    forward: Callable[[Floats, Floats], Any], inputs: Inputs, frames: int, params: Params
) -> Floats:
    """The mean over each utterance's windows, which overlap by 75% in the paper's scheme and by
    half for a network trained on random crops."""
    hop = max(frames // (4 if params.get("crops") == "sliding" else 2), 1)
    windows = sliding_windows(inputs.lengths, frames=frames, hop=hop)
    at_once = max(NUMBERS_AT_ONCE // window_size(inputs, frames), 1)
    votes = []
    for first in range(0, len(windows.owners), at_once):
        some = windows.take(slice(first, first + at_once))
        logits = forward(inputs.cut(some, frames), filled_shares(inputs, some, frames))
        votes.append(softmax(np.asarray(logits)))
    counts = np.bincount(windows.owners)
    sums = np.add.reduceat(np.vstack(votes), counts.cumsum() - counts)
    return (sums / counts[:, np.newaxis]).astype(np.float32)


def restored(family: NetworkFamily, weights: Weights, params: Params, classes: int) -> Predictor:
    @cache
    def built(layout: Layout) -> Callable[[Floats, Floats], Any]:
        network = Network(family, layout)
        network.set_weights(weights)
        # Run eagerly, five members would take as long as a short clip's features.
        specs = tf.TensorSpec((None, *layout.shape)), tf.TensorSpec([None])
        traced = tf.function(network.__call__, autograph=False).get_concrete_function(*specs)
        traced.network = network  # a graph holds its variables only weakly
        return lambda windows, filled: traced(tf.constant(windows), tf.constant(filled))

    def predict(inputs: Inputs) -> Floats:
        network = built(family.layout(inputs, params, classes))
        return probabilities(network, inputs, window_frames(family, inputs, params), params)

    return predict
