"""A corpus: labelled examples, whatever files they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

Indices = npt.NDArray[np.intp]
Floats = npt.NDArray[np.float32]
Unit = Literal["speaker", "dialogue", "example"]
PARTS = ("train", "dev", "test")


class Clip(NamedTuple):
    """A stretch of an audio file, in seconds. Channels count from 0; None averages them."""

    file: str
    start: float | None = None
    end: float | None = None
    channel: int | None = None


@dataclass(frozen=True)
class Corpus:
    """Examples, one to a row of each of the three tables, which share a RangeIndex.

    `examples` has these columns:

    - `row`: the row number in the user's own file;
    - `name`: how the user would name the example, such as the file as they typed it;
    - `label`: empty for unlabelled examples;
    - `group`: the speaker or dialogue that splits keep whole; empty where `unit` is "example";
    - `split`: train, dev, test or empty;
    - `clips`: a tuple of `Clip` with absolute paths: one for an utterance, two for an overlap,
      none without audio;
    - `texts`: a tuple of transcripts, in the same way.

    `survey.survey` adds:

    - `clip_keys`: a tuple with a digest of each clip's decoded samples and rate;
    - `key`: the example's identity, which depends on its content and never on row order;
    - `seconds`, `level` (dB full scale), `clipped` (share of samples), `rate`: NaN without audio.
    """

    name: str
    source: Path
    unit: Unit
    examples: pd.DataFrame
    columns: pd.DataFrame
    """Every column of the user's file, as text, for subgroup results."""
    values: pd.DataFrame
    """Precomputed features, as float32 with NaN for empty cells; no columns if there are none."""
    notes: tuple[str, ...] = ()
    """What the reader wants the user to know, such as which rows it left out."""

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def classes(self) -> list[str]:
        return sorted(self.examples["label"].unique())

    def take(self, rows: Indices | Sequence[int]) -> Self:
        """The corpus of just these examples, in this order."""
        examples, columns, values = (
            table.iloc[rows].reset_index(drop=True)
            for table in (self.examples, self.columns, self.values)
        )
        return replace(self, examples=examples, columns=columns, values=values)
