"""An extractor and a Keras family defined outside Eartune. See docs/architecture.md."""

from typing import Any, ClassVar

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.extractor import Extractor
from eartune.features.parameters import Count, Parameter
from eartune.models.networks.family import (
    TRAINING_PARAMETERS,
    WINDOW_PARAMETERS,
    Layout,
    NetworkFamily,
)


class Envelope(Extractor):
    """Log energy and zero-crossing rate, every 10 ms."""

    frames = ("envelope",)

    def version(self) -> str:
        return "1"

    def names(self, feature_set: str) -> list[str]:
        return ["energy", "crossings"]

    def extract(self, signal: Floats) -> dict[str, Floats]:
        hop = self.sample_rate // 100
        frames = np.pad(signal, (0, hop - len(signal) % hop)).reshape(-1, hop)
        energy = np.log(np.square(frames).mean(1) + 1e-10)
        crossings = np.diff(frames > 0).mean(1)
        return {"envelope": np.column_stack([energy, crossings]).astype(np.float32)}


class Convolution(NetworkFamily):
    """One convolution over time, then the maximum."""

    default_features = "own_parts:Envelope"
    reads = "frames"
    parameters: ClassVar = {
        **TRAINING_PARAMETERS,
        **WINDOW_PARAMETERS,
        "filters": Parameter(Count, (8, 16)),
    }

    def logits(self, inputs: Any, filled: Any, layout: Layout) -> Any:
        from eartune.models.networks.backend import keras
        from eartune.models.networks.layers import MaxOverSpeech, TunedDropout

        convolve = keras.layers.Conv1D(
            layout.params["filters"], 9, padding="causal", activation="relu"
        )
        pooled = MaxOverSpeech()(convolve(inputs), filled)
        return keras.layers.Dense(layout.classes)(TunedDropout()(pooled))
