"""Convolutions on the raw waveform, after SoundNet-5, then the LSTM family's layers."""

import math
from typing import Any, ClassVar, Literal, NamedTuple

from eartune.features.parameters import Parameter, Params
from eartune.models.networks.family import (
    TRAINING_PARAMETERS,
    WINDOW_PARAMETERS,
    Layout,
    NetworkFamily,
)
from eartune.models.networks.parameters import Width, layer_parameters, layer_widths


class Convolution(NamedTuple):
    filters: int
    """A multiple of the parameter `filters`."""
    length: int
    stride: int
    pooling: int


# SoundNet-5 would leave four steps for two seconds at 16 kHz. These leave one every 40 ms.
CONVOLUTIONS = (
    Convolution(filters=1, length=64, stride=16, pooling=5),
    Convolution(filters=2, length=8, stride=2, pooling=2),
    Convolution(filters=4, length=4, stride=1, pooling=2),
    Convolution(filters=8, length=4, stride=1, pooling=1),
)
# Keras's .99 suits thousands of batches: after a short epoch, dev would be scored on stale means.
MOMENTUM = 0.9


class EndToEnd(NetworkFamily):
    """The family `e2e`, which learns its features from the samples."""

    default_features = "waveform"
    reads = "frames"
    parameters: ClassVar = {
        **TRAINING_PARAMETERS,
        **WINDOW_PARAMETERS,
        **layer_parameters(depth=(2,), width=(64,)),
        "filters": Parameter(Width, (16,)),
        "mixup_at": Parameter(
            Literal["input", "convolutions"], ("input",), when=lambda params: params["mixup_k"] > 0
        ),
    }

    def frames_to_a_step(self, params: Params) -> int:
        return math.prod(layer.stride * layer.pooling for layer in CONVOLUTIONS)

    def before_mixup(self, inputs: Any, layout: Layout) -> Any:
        return _convolve(inputs, layout) if _mixes_after_convolutions(layout) else inputs

    def logits(self, inputs: Any, filled: Any, layout: Layout) -> Any:
        from eartune.models.networks.layers import recurrent_head

        steps = inputs if _mixes_after_convolutions(layout) else _convolve(inputs, layout)
        return recurrent_head(steps, filled, layer_widths(layout.params), layout.classes)


def _mixes_after_convolutions(layout: Layout) -> bool:
    return layout.params.get("mixup_at") == "convolutions"


def _convolve(signal: Any, layout: Layout) -> Any:
    from eartune.models.networks.backend import keras

    for filters, length, stride, pooling in CONVOLUTIONS:
        channels = filters * layout.params["filters"]
        # Moving the stride into the channels gives the same sums, three times as fast.
        signal = keras.layers.Reshape((-1, stride * signal.shape[-1]))(signal)
        # It is causal, so that the padding after an utterance reaches none of its steps.
        convolve = keras.layers.Conv1D(channels, length // stride, padding="causal", use_bias=False)
        signal = keras.layers.BatchNormalization(momentum=MOMENTUM)(convolve(signal))
        # Pooling commutes with ReLU, which then has less to do.
        pools = keras.layers.Reshape((-1, pooling, channels))(signal)
        signal = keras.layers.ReLU()(keras.ops.max(pools, axis=2))
    return signal
