"""Scaling features by statistics of a corpus's training part."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from eartune.data_io.corpus import Floats

Scaling = Literal["z", "range"]


@dataclass(frozen=True)
class Scaler:
    """Subtracts a centre from each column, multiplies it by a gain, and clips it."""

    centre: Floats
    gain: Floats
    limit: float
    """Scaled values are clipped to this size, since some functionals reach 1e13 on silence."""

    @classmethod
    def fit(cls, chunks: Iterable[Floats], scaling: Scaling, limit: float) -> Self:
        """From rows that come a few at a time. A constant or empty column is scaled to zero."""
        count = mean = squares = np.zeros(1)
        low = np.full(1, np.inf)
        high = np.full(1, -np.inf)
        for chunk in chunks:
            known = ~np.isnan(chunk)
            added = known.sum(0)
            chunk_mean = chunk.sum(0, np.float64, where=known) / np.maximum(added, 1)
            chunk_squares = np.square(chunk - chunk_mean).sum(0, where=known)
            # This is Chan's update, which stays exact for a large mean with a small spread.
            shift = chunk_mean - mean
            share = added / np.maximum(count + added, 1)
            squares = squares + chunk_squares + shift**2 * count * share
            mean = mean + shift * share
            count = count + added
            low = np.fmin(low, np.fmin.reduce(chunk))
            high = np.fmax(high, np.fmax.reduce(chunk))
        varies = high > low
        if scaling == "range":
            centre = np.where(varies, low, 0)
            spread = high - low
        else:
            centre = mean
            spread = np.sqrt(squares / np.maximum(count, 1))
        gain = np.divide(1, spread, out=np.zeros_like(spread), where=varies & (spread > 1e-30))
        return cls(centre.astype(np.float32), gain.astype(np.float32), limit)

    @classmethod
    def pooled(cls, scalers: Sequence[Self]) -> Self:
        """The statistics of several corpora together, in which each counts the same."""
        centres = np.array([scaler.centre for scaler in scalers], float)
        gains = np.array([scaler.gain for scaler in scalers], float)
        spreads = np.divide(1, gains, out=np.zeros_like(gains), where=gains > 0)
        spread = np.sqrt(np.square(spreads).mean(axis=0) + centres.var(axis=0))
        # A column that was constant in each corpus has taught the model nothing.
        gain = np.divide(1, spread, out=np.zeros_like(spread), where=gains.any(axis=0))
        centre = centres.mean(axis=0)
        return cls(centre.astype(np.float32), gain.astype(np.float32), scalers[0].limit)

    def __call__(self, features: Floats, *, out: Floats | None = None) -> Floats:
        """The scaled features, written to `out` if that is given."""
        with np.errstate(over="ignore"):
            scaled = np.subtract(features, self.centre, out=out)
            scaled *= self.gain
        return scaled.clip(-self.limit, self.limit, out=scaled)
