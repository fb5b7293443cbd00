"""Convolutions on the raw waveform, after SoundNet-5, then the LSTM family's layers."""

import math
from typing import Any, ClassVar, Literal

from eartune.features.parameters import Parameter, Params
from eartune.models.networks.family import (
    TRAINING_PARAMETERS,
    WINDOW_PARAMETERS,
    Layout,
    NetworkFamily,
    Width,
    layer_parameters,
    widths,
)

# Each convolution's filters (in units of `filters`), length, stride and pooling. SoundNet-5 would
# leave four steps for two seconds at 16 kHz; these leave one every 40 ms.
CONVOLUTIONS = ((1, 64, 16, 5), (2, 8, 2, 2), (4, 4, 1, 2), (8, 4, 1, 1))
# Keras's .99 suits thousands of batches: after a short epoch, dev would be scored on stale means.
MOMENTUM = 0.9


class EndToEnd(NetworkFamily):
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
        return math.prod(stride * pooling for _, _, stride, pooling in CONVOLUTIONS)

    def before_mixup(self, inputs: Any, layout: Layout) -> Any:
        return _convolve(inputs, layout) if _mixes_late(layout) else inputs

    def logits(self, inputs: Any, filled: Any, layout: Layout) -> Any:
        from eartune.models.networks.layers import recurrent_head

        steps = inputs if _mixes_late(layout) else _convolve(inputs, layout)
        return recurrent_head(steps, filled, widths(layout.params), layout.classes)


def _mixes_late(layout: Layout) -> bool:
    return layout.params.get("mixup_at") == "convolutions"


def _convolve(signal: Any, layout: Layout) -> Any:
    from eartune.models.networks.backend import keras

    for filters, length, stride, pooling in CONVOLUTIONS:
        channels = filters * layout.params["filters"]
        # Folding the stride into the channels gives the same sums, three times as fast.
        signal = keras.layers.Reshape((-1, stride * signal.shape[-1]))(signal)
        # Causal, so that the padding after an utterance reaches none of its steps.
        convolve = keras.layers.Conv1D(channels, length // stride, padding="causal", use_bias=False)
        signal = keras.layers.BatchNormalization(momentum=MOMENTUM)(convolve(signal))
        # Pooling commutes with ReLU, which then has less to do.
        signal = keras.ops.max(keras.layers.Reshape((-1, pooling, channels))(signal), axis=2)
        signal = keras.layers.ReLU()(signal)
    return signal
