"""A corpus: labelled examples, whatever files they were read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

Indices = npt.NDArray[np.intp]
Floats = npt.NDArray[np.float32]
Unit = Literal["speaker", "dialogue", "example"]
Kind = Literal["classification", "regression", "multilabel"]
PARTS = ("train", "dev", "test")


class Clip(NamedTuple):
    """A stretch of an audio file, in seconds. Channels count from 0; None averages them."""

    file: str
    start: float | None = None
    end: float | None = None
    channel: int | None = None


@dataclass(frozen=True)
class Corpus:
    """Examples, one to a row of `examples`, `columns`, `values` and `targets`.

    These four tables share a RangeIndex. `examples` has these columns:

    - `row`: the row number in the user's own file;
    - `name`: how the user would name the example, such as the file as they typed it;
    - `label`: the class, or the targets' values as text; empty for unlabelled examples, which
      only a test part may have;
    - `decision`: with `decide_by`, the person or visit that is decided on, or else empty;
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
    kind: Kind = "classification"
    targets: pd.DataFrame = field(default_factory=pd.DataFrame)
    """float32, with NaN where a value is missing. Regression has a column for each target, and
    multi-label data a column of 0 or 1 for each label. Classes have no columns, unless there are
    `ratings`: each class then has the share of the raters who chose it."""
    ratings: pd.DataFrame | None = None
    """A row for each rating, with the `example`'s position, the `rater`, the `target`'s name and
    the `value`. A value is a number, or the name of a class."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """The user's own header for each of the `columns` that goes by our name."""

    def __post_init__(self) -> None:
        # Most corpora have neither targets nor decisions, so their makers need not give any.
        if self.targets.columns.empty:
            object.__setattr__(self, "targets", pd.DataFrame(index=self.examples.index))
        if "decision" not in self.examples:
            object.__setattr__(self, "examples", self.examples.assign(decision=""))

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def classes(self) -> list[str]:
        """The classes that occur. For other kinds, these are the names of the targets."""
        if self.kind != "classification":
            return list(self.targets.columns)
        return sorted(set(self.examples["label"].unique()) - {""})

    @property
    def is_labelled(self) -> npt.NDArray[np.bool_]:
        """Whether each example has a label."""
        return (self.examples["label"] != "").to_numpy()

    def labelled(self) -> Self:
        """The corpus without its unlabelled examples."""
        return self.take(np.flatnonzero(self.is_labelled))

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
            targets=self.targets.iloc[rows].reset_index(drop=True),
            ratings=None if self.ratings is None else ratings_of(self.ratings, rows),
        )


def ratings_of(ratings: pd.DataFrame, examples: Indices | Sequence[int]) -> pd.DataFrame:
    """The ratings of just these examples, which are numbered anew in this order."""
    positions = pd.DataFrame({"example": np.asarray(examples, np.intp)})
    kept = positions.reset_index(names="position").merge(ratings, on="example")
    return kept.drop(columns="example").rename(columns={"position": "example"})


def row_in(table: str | Path, row: int) -> str:
    """How a message names a row of one table among several."""
    return f"{Path(table).name}, row {row}"
