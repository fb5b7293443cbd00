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
    - `split`: train, dev, test or empty; `columns` has the user's own name, such as Test2;
    - `fold`: the cross-validation fold that the user's file gives, as text, or else empty;
    - `clips`: a tuple of `Clip` with absolute paths: one for an utterance, two for an overlap,
      none without audio;
    - `texts`: a tuple of transcripts, in the same way;
    - `table`, only where each part has a table of its own: the path of the example's table.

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

    def places(self) -> list[int | str | None]:
        """Where each example stands in the user's files, as `raise_problems` takes it."""
        rows = self.examples["row"].tolist()
        if "table" not in self.examples:
            return rows
        tables = self.examples["table"].tolist()
        return [row_in(table, row) for table, row in zip(tables, rows, strict=True)]

    def take(self, rows: Indices | Sequence[int]) -> Self:
        """The corpus of just these examples, in this order."""
        return replace(
            self,
            examples=self.examples.iloc[rows].reset_index(drop=True),
            columns=self.columns.iloc[rows].reset_index(drop=True),
            values=self.values.iloc[rows].reset_index(drop=True),
        )


def row_in(table: str | Path, row: int) -> str:
    """How a message names a row of one table among several."""
    return f"{Path(table).name}, row {row}"
