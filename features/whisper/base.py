"""What the Whisper extractors share: the `model` setting and Whisper's view of a signal."""

from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import field_validator

from eartune.data_io.audio.signals import resample
from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.extractor import Extractor
from eartune.features.signal import log_mel
from eartune.features.whisper.checkpoint import Checkpoint, open_checkpoint

RATE = 16_000
WINDOW = 30 * RATE
"""The most samples that Whisper takes at once."""


class WhisperExtractor(Extractor):
    extra: ClassVar[str]
    """The extra of this package that installs `modules`."""
    modules: ClassVar[tuple[str, ...]] = ("huggingface_hub", "safetensors")

    model: str
    """A Hugging Face name, or a folder with a safetensors checkpoint."""

    @field_validator("model", mode="before")
    @classmethod
    def _anchor_folder(cls, model: object) -> object:
        # A trained model stores this setting and is used from other working folders.
        if isinstance(model, str | Path) and (folder := Path(model).expanduser()).is_dir():
            return str(folder.resolve())
        return str(model) if isinstance(model, Path) else model

    @classmethod
    def missing_modules(cls) -> list[str]:
        return [module for module in cls.modules if find_spec(module) is None]

    def checkpoint(self) -> Checkpoint:
        if missing := self.missing_modules():
            raise InputError(
                f"the features {self.vectors[0]} need {', '.join(missing)}: "
                f'run pip install ".[{self.extra}]" in Eartune\'s folder'
            )
        return open_checkpoint(self.model)

    def pieces(self, signal: Floats) -> list[Floats]:
        """The signal at Whisper's rate, in the fewest equal pieces that fit its window."""
        signal = resample(signal, self.sample_rate, RATE)
        return np.array_split(signal, max(-(-len(signal) // WINDOW), 1))


def spectrogram(piece: Floats, *, bands: int) -> Floats:
    """Whisper's input, as frames × bands: the top 80 dB, scaled to about -1 to 1."""
    mel = log_mel(piece, rate=RATE, bands=bands)
    return (mel.clip(min=mel.max() - 8) + 4) / 4
