"""The extractor of the `voice` set, and its settings."""

from importlib import metadata
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from eartune.data_io.corpus import Floats
from eartune.features.extractor import Extractor
from eartune.features.voice.measures import NAMES


class Voice(Extractor):
    """Pitch, jitter, shimmer, noise, formants, pauses and speech rate, as Praat measures them.

    A measure that is undefined for a clip, such as the jitter of a whisper, is NaN.
    """

    vectors = ("voice",)
    extra = "voice"
    modules = ("parselmouth",)
    licence = (
        "The voice features are computed by Praat through Parselmouth, both under the GPL "
        "(version 3 or later). That does not extend to the model's weights, but it applies to "
        "any program or image that is distributed with those libraries."
    )

    pitch_floor: float = Field(60, ge=30)
    """The lowest pitch that is looked for, in Hz."""
    pitch_ceiling: float = Field(700, le=2000)
    """The highest pitch that is looked for, in Hz."""
    formant_ceiling: float = Field(5500, ge=3000)
    """The frequency in Hz below which five formants lie: about 5000 for men, 8000 for children."""
    shortest_pause: float = Field(0.25, gt=0)
    """A silence counts as a pause if it lasts at least this many seconds."""

    @model_validator(mode="after")
    def _require_an_octave(self) -> Self:
        if self.pitch_ceiling < 2 * self.pitch_floor:
            raise ValueError(
                f"pitch_ceiling must be at least twice pitch_floor; got {self.pitch_ceiling:g} "
                f"and {self.pitch_floor:g}"
            )
        return self

    def version(self) -> str:
        self.require_modules()
        return f"1 parselmouth {metadata.version('praat-parselmouth')}"

    def names(self, feature_set: str) -> list[str]:
        return list(NAMES)

    def cpu_seconds(self) -> float:
        return 0.12

    def prepare(self) -> None:
        self.require_modules()

    def extract(self, signal: Floats) -> dict[str, Floats]:
        self.require_modules()
        from eartune.features.voice.praat import measure

        values = measure(
            signal,
            self.sample_rate,
            pitch_limits=(self.pitch_floor, self.pitch_ceiling),
            formant_ceiling=self.formant_ceiling,
            shortest_pause=self.shortest_pause,
        )
        return {"voice": np.array([[values.get(name, np.nan) for name in NAMES]], np.float32)}
