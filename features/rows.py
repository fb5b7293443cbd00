"""The features of many clips, read in place from a few memory-mapped files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from eartune.data_io.corpus import Floats, Indices


class Shard(NamedTuple):
    """The first `rows` rows of a file of float32."""

    path: str
    rows: int


@lru_cache(maxsize=256)
def mapped(shard: Shard, width: int) -> Floats:
    return np.asarray(np.memmap(shard.path, np.float32, "r", shape=(shard.rows, width)))


@dataclass(frozen=True)
class Rows:
    """A matrix for each clip. Pickling it copies places, not features, so workers share pages."""

    sources: tuple[Shard | Floats, ...]
    width: int
    places: Indices
    """For each clip: its source, its first row there, and its number of rows."""

    @classmethod
    def of(cls, matrices: Sequence[Floats]) -> Self:
        """Features that are held in memory."""
        lengths = np.array([len(matrix) for matrix in matrices])
        places = np.column_stack([np.zeros_like(lengths), lengths.cumsum() - lengths, lengths])
        return cls((np.concatenate(matrices),), matrices[0].shape[1], places)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, clip: int) -> Floats:
        source, first, rows = self.places[clip].tolist()
        return self._matrix(source)[first : first + rows]

    @property
    def lengths(self) -> Indices:
        return self.places[:, 2]

    def take(self, clips: Indices) -> Self:
        return replace(self, places=self.places[clips])

    def vectors(self, clips: Indices, columns: Indices | None = None) -> Floats:
        """The single row of each of these clips."""
        sources, firsts, _ = self.places[clips].T
        vectors = np.empty((len(clips), self.width if columns is None else len(columns)), "f4")
        for source in np.unique(sources):
            own = sources == source
            rows = firsts[own] if columns is None else np.ix_(firsts[own], columns)
            vectors[own] = self._matrix(source)[rows]
        return vectors

    def _matrix(self, index: int) -> Floats:
        source = self.sources[index]
        return mapped(source, self.width) if isinstance(source, Shard) else source
