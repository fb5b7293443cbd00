"""The acoustic features of one channel of an overlap (Chowdhury and Riccardi, 2017)."""

from pathlib import Path
from typing import ClassVar

from pydantic import Field

from eartune.features.smile import SmileExtractor


class OverlapAcoustic(SmileExtractor):
    """24 functionals of 33 descriptors and their deltas, in the telephone band."""

    vectors = ("overlap-acoustic",)
    config: ClassVar[Path] = Path(__file__).with_suffix(".conf")
    levels: ClassVar = {"overlap-acoustic": ("func",)}
    widths: ClassVar = {"overlap-acoustic": 1584}

    sample_rate: int = Field(8_000, ge=8_000, le=96_000)
