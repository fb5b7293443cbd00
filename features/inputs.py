"""Normalised features as models read them: a few examples at a time, straight from the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.extractor import Extractor
from eartune.features.normalisation import Scaler
from eartune.features.rows import Rows, copy_as_float32
from eartune.features.windows import Windows


class Inputs(Protocol):
    """What a model family is given to train on or to predict."""

    @property
    def lengths(self) -> Indices:
        """Frames in each example: one where it is a vector."""

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The shape of one window; None stands for time."""

    @property
    def rate(self) -> float:
        """Frames a second; zero without time."""

    def cut(self, windows: Windows, frames: int) -> Floats:
        """These windows, with zeros after an utterance's end."""


@dataclass(frozen=True)
class Sequences:
    """The frames of one feature set, which are scaled as they are cut."""

    rows: Rows
    scaler: Scaler | None
    """None for a set that its extractor declares `raw`."""
    rate: float
    columns: Indices | None = None
    """The set's columns that are in use; None for all."""
    groups: Sequence[Indices] = ()
    """The positions, among the columns in use, of each group, such as an encoder's layer."""
    extractor: Extractor | None = None
    """What made the frames, for a family that trains some of it further."""

    @property
    def lengths(self) -> Indices:
        return self.rows.lengths

    @property
    def width(self) -> int:
        return self.rows.width if self.columns is None else len(self.columns)

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (None, self.width)

    def cut(self, windows: Windows, frames: int, *, scaled: bool = True) -> Floats:
        """These windows, with zeros after an utterance's end; as extracted unless `scaled`."""
        batch = np.zeros((len(windows.owners), frames, self.width), np.float32)
        for window, owner, start in zip(batch, *windows, strict=True):
            piece = self.rows.stored(owner)[start : start + frames]
            filled = window[: len(piece)]
            for source, target in self._column_runs:
                copy_as_float32(piece[:, source], filled[:, target])
            if scaled and self.scaler:
                self.scaler(filled, out=filled)
        return batch

    @cached_property
    def _column_runs(self) -> list[tuple[slice, slice]]:
        """Where each run of neighbouring columns is stored, and where it goes in a window.

        Copying a few slices is several times as fast as picking thousands of columns.
        """
        if self.columns is None:
            return [(slice(None), slice(None))]
        breaks = np.flatnonzero(np.diff(self.columns) != 1) + 1
        return [
            (slice(self.columns[start], self.columns[stop - 1] + 1), slice(start, stop))
            for start, stop in pairwise([0, *breaks, len(self.columns)])
        ]


@dataclass(frozen=True)
class Matrix:
    """Inputs without time that are held in memory, such as word numbers."""

    values: Floats
    rate: float = 0

    @property
    def lengths(self) -> Indices:
        return np.ones(len(self.values), np.intp)

    @property
    def shape(self) -> tuple[int | None, ...]:
        return self.values.shape[1:]

    def cut(self, windows: Windows, frames: int) -> Floats:
        return self.values[windows.owners]


@dataclass(frozen=True)
class Tokens(Matrix):
    """Each speaker's words as numbers."""

    words: int = 0
    """How many word numbers there are."""


@dataclass(frozen=True)
class Vectors:
    """Numeric sets side by side, then n-gram counts, which stay sparse until they are read."""

    count: int
    blocks: Sequence[tuple[Rows, Indices | None]]
    """Each numeric set's rows for each clip, with the columns in use."""
    scaler: Scaler | None
    weights: Floats
    """A factor for each numeric column, after scaling."""
    counts: Any = None
    """A sparse matrix of n-gram counts, if there are any."""
    rate: float = 0
    groups: Sequence[Indices] = ()
    """The positions, among all the columns, of each group: a feature set, or a part of one such
    as an encoder's layer."""
    extractors: Mapping[str, Extractor] = field(default_factory=dict)
    """What made each audio feature set."""

    @property
    def lengths(self) -> Indices:
        return np.ones(self.count, np.intp)

    @property
    def shape(self) -> tuple[int]:
        ngrams = 0 if self.counts is None else self.counts.shape[1]
        return (len(self.weights) + ngrams,)

    def raw(self, examples: Indices) -> Floats:
        """The numeric columns of these examples, as they were extracted."""
        return np.hstack([rows.vectors(examples, columns) for rows, columns in self.blocks])

    def numeric(self, examples: Indices) -> Floats:
        """The numeric columns of these examples, scaled and weighted."""
        if self.scaler is None:
            return np.empty((len(examples), 0), np.float32)
        scaled = self.scaler(self.raw(examples))
        scaled[np.isnan(scaled)] = 0  # An empty cell of a table counts as the mean.
        scaled *= self.weights
        return scaled

    def cut(self, windows: Windows, frames: int) -> Floats:
        return self.dense(windows.owners)

    def dense(self, examples: Indices | None = None) -> Floats:
        """Every column of these examples, or of all."""
        examples = np.arange(self.count) if examples is None else examples
        numeric = self.numeric(examples)
        if self.counts is None:
            return numeric
        return np.hstack([numeric, self.counts[examples].toarray()])

    def matrix(self) -> Any:
        """Every example: sparse if there are n-grams, else an array."""
        from scipy import sparse

        numeric = self.numeric(np.arange(self.count))
        if self.counts is None:
            return numeric
        return sparse.hstack([sparse.csr_array(numeric), self.counts], format="csr")


def in_chunks(count: int, size: int = 512) -> list[Indices]:
    """The numbers below `count`, a few at a time."""
    return [np.arange(first, min(first + size, count)) for first in range(0, count, size)]
