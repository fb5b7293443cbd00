"""The features of many clips, read in place from a few memory-mapped files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices

Stored = npt.NDArray[np.floating[Any]]
"""Features at the precision at which the cache holds them: float32 or float16."""


class Shard(NamedTuple):
    """The first `rows` rows of a file of numbers."""

    path: str
    rows: int
    dtype: str = "float32"


@lru_cache(maxsize=256)
def _memory_map(shard: Shard, width: int) -> Stored:
    return np.asarray(np.memmap(shard.path, shard.dtype, "r", shape=(shard.rows, width)))


def copy_as_float32(source: Stored, target: Floats) -> None:
    """Copy finite values into `target`.

    NumPy converts float16 one value at a time. Moving the bits into place is five times as fast,
    which matters when every training step reads an encoder's frames.
    """
    if source.dtype != np.float16:
        target[:] = source
        return
    bits = target.view(np.int32)
    np.left_shift(source.view(np.int16), 13, out=bits, dtype=np.int32)
    bits &= ~0x70000000  # Widening copied the sign into these bits of the exponent.
    target *= np.float32(2.0 ** (127 - 15))  # The two types bias their exponents by 127 and 15.


@dataclass(frozen=True)
class Rows:
    """A matrix for each clip. Pickling it copies places, not features, so workers share pages."""

    sources: tuple[Shard | Stored, ...]
    width: int
    places: Indices
    """For each clip: its source, its first row there, and its number of rows."""

    @classmethod
    def of(cls, matrices: Sequence[Stored]) -> Self:
        """Features that are held in memory."""
        lengths = np.array([len(matrix) for matrix in matrices])
        first_rows = lengths.cumsum() - lengths
        places = np.column_stack([np.zeros_like(lengths), first_rows, lengths])
        return cls((np.concatenate(matrices),), matrices[0].shape[1], places)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The clips of all these parts, in order. No features are copied."""
        sources: list[Shard | Stored] = []
        places = []
        for part in parts:
            # The part's sources are numbered on from those of the earlier parts.
            places.append(part.places + np.array([len(sources), 0, 0]))
            sources.extend(part.sources)
        return cls(tuple(sources), parts[0].width, np.concatenate(places))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, clip: int) -> Floats:
        return self.stored(clip).astype(np.float32, copy=False)

    def stored(self, clip: int) -> Stored:
        """A view of one clip's matrix, at its stored precision."""
        source, first, rows = self.places[clip].tolist()
        return self._matrix(source)[first : first + rows]

    @property
    def lengths(self) -> Indices:
        """The number of rows of each clip."""
        return self.places[:, 2]

    def take(self, clips: Indices) -> Self:
        """Just these clips, in this order. No features are copied."""
        return replace(self, places=self.places[clips])

    def spaced_frames(self, most: int) -> Self:
        """At most this many single frames, spread evenly over all the clips."""
        ends = self.lengths.cumsum()
        frames = np.linspace(0, ends[-1] - 1, min(most, ends[-1])).round().astype(np.intp)
        clips = np.searchsorted(ends, frames, side="right")
        frames_into_clip = frames - (ends - self.lengths)[clips]
        sources, first_rows, _ = self.places[clips].T
        places = np.column_stack([sources, first_rows + frames_into_clip, np.ones_like(clips)])
        return replace(self, places=places)

    def vectors(self, clips: Indices, columns: Indices | None = None) -> Floats:
        """The single row of each of these clips."""
        sources, first_rows, _ = self.places[clips].T
        width = self.width if columns is None else len(columns)
        vectors = np.empty((len(clips), width), np.float32)
        for source in np.unique(sources):
            in_source = sources == source
            rows = first_rows[in_source]
            cells = rows if columns is None else np.ix_(rows, columns)
            vectors[in_source] = self._matrix(source)[cells]
        return vectors

    def _matrix(self, index: int) -> Stored:
        source = self.sources[index]
        return _memory_map(source, self.width) if isinstance(source, Shard) else source
