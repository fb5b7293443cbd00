"""What extractors with a pretrained model share: the `model` setting, and clips at 16 kHz."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import field_validator

from eartune.data_io.audio.signals import resample
from eartune.data_io.corpus import Floats
from eartune.features.encoders.checkpoint import WEIGHTS, matching, megabytes_of, open_checkpoint
from eartune.features.extractor import Extractor

RATE = 16_000
WINDOW = 30 * RATE
"""The most samples that Whisper takes at once. It also bounds the memory of other encoders."""


class PretrainedExtractor(Extractor):
    modules: ClassVar[tuple[str, ...]] = ("huggingface_hub", "safetensors")

    model: str
    """A Hugging Face name, or the path of a checkpoint."""

    @field_validator("model", mode="before")
    @classmethod
    def _make_path_absolute(cls, model: object) -> object:
        # A trained model stores this setting and is used from other working folders.
        if isinstance(model, str | Path) and (path := Path(model).expanduser()).exists():
            return str(path.resolve())
        return str(model) if isinstance(model, Path) else model

    def megabytes(self) -> float:
        return megabytes_of(matching(open_checkpoint(self.model).folder, WEIGHTS))

    def copy_model(self, folder: Path, feature_sets: Collection[str]) -> Path:
        """Put what these sets need of `model` into an empty folder, and return the copy's path."""
        return open_checkpoint(self.model).copy_to(folder)

    def pieces(self, signal: Floats) -> list[Floats]:
        """The signal at the model's rate, in the fewest equal pieces that fit its window."""
        signal = resample(signal, self.sample_rate, RATE)
        return np.array_split(signal, max(math.ceil(len(signal) / WINDOW), 1))
