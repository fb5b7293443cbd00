"""The feature set `embeddings`: statistics over time of every layer of Whisper's encoder."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from eartune.data_io.corpus import Floats, Indices
from eartune.features.parameters import Parameter, Params
from eartune.features.whisper.base import WhisperExtractor, spectrogram
from eartune.features.whisper.encoder import load_encoder

STATISTICS = ("mean", "std")


class Embeddings(WhisperExtractor):
    """One row holds all layers and statistics, so a search over them extracts only once."""

    vectors = ("embeddings",)
    extra = "embeddings"
    parameters: ClassVar[Mapping[str, Parameter]] = {
        # The middle layers tell emotions apart far better than the first or the last.
        "layer": Parameter(Annotated[float, Field(ge=0, le=1)], (0.33, 0.42, 0.5, 0.58)),
        "pooling": Parameter(Literal["mean", "mean+std"], ("mean", "mean+std")),
    }

    model: str = "openai/whisper-small"

    def version(self) -> str:
        return f"1-{self.checkpoint().weights_digest}"

    def names(self, feature_set: str) -> list[str]:
        depth, width = self._shape()
        return [
            f"whisper_layer{layer}_{statistic}_{unit}"
            for layer in range(depth + 1)
            for statistic in STATISTICS
            for unit in range(width)
        ]

    def prepare(self) -> None:
        load_encoder(self.checkpoint())

    def extract(self, signal: Floats) -> dict[str, Floats]:
        encoder = load_encoder(self.checkpoint())
        frames, sums = 0, np.zeros(1)
        for piece in self.pieces(signal):
            moments = []
            for state in encoder.layers(spectrogram(piece, bands=encoder.bands)):
                exact = state.astype(np.float64)
                moments.append([exact.sum(axis=1), np.einsum("ct,ct->c", exact, exact)])
            frames, sums = frames + state.shape[1], sums + np.array(moments)
        mean, square = sums.swapaxes(0, 1) / frames
        deviation = np.sqrt((square - mean**2).clip(min=0))
        return {"embeddings": np.hstack([mean, deviation]).reshape(1, -1).astype(np.float32)}

    def choose(self, params: Params) -> Indices:
        """The layer nearest to the relative depth `layer`: 0 is the convolutions, 1 the output."""
        depth, width = self._shape()
        first = int(params["layer"] * depth + 0.5) * len(STATISTICS) * width
        return np.arange(first, first + len(params["pooling"].split("+")) * width)

    def _shape(self) -> tuple[int, int]:
        config = self.checkpoint().read("config.json")
        return config["encoder_layers"], config["d_model"]
