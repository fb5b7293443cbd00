"""Convolutions on the raw waveform, after SoundNet-5, then the LSTM family's layers."""

import math
from typing import ClassVar, Literal, NamedTuple

from eartune.features.parameters import Parameter, Params
from eartune.models.networks.builder import Builder, Tensor
from eartune.models.networks.family import (
    TRAINING_PARAMETERS,
    WINDOW_PARAMETERS,
    Layout,
)
from eartune.models.networks.parameters import Width, layer_parameters, layer_widths
from eartune.models.networks.portable import PortableFamily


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


class EndToEnd(PortableFamily):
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

    def front(self, layers: Builder, inputs: Tensor, layout: Layout) -> Tensor:
        return _convolve(layers, inputs, layout) if _mixes_after_convolutions(layout) else inputs

    def head(self, layers: Builder, inputs: Tensor, filled: Tensor, layout: Layout) -> Tensor:
        steps = inputs if _mixes_after_convolutions(layout) else _convolve(layers, inputs, layout)
        return layers.recurrent_head(steps, filled, layer_widths(layout.params), layout.classes)


def _mixes_after_convolutions(layout: Layout) -> bool:
    return layout.params.get("mixup_at") == "convolutions"


def _convolve(layers: Builder, signal: Tensor, layout: Layout) -> Tensor:
    for filters, length, stride, pooling in CONVOLUTIONS:
        channels = filters * layout.params["filters"]
        signal = layers.convolution_stage(
            signal, channels, length=length, stride=stride, pooling=pooling
        )
    return signal
