"""Scaling features by statistics of a corpus's training part."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from eartune.data_io.corpus import Floats

Scaling = Literal["z", "range"]


@dataclass(frozen=True)
class Scaler:
    centre: Floats
    gain: Floats
    limit: float
    """Scaled values are clipped to this size, since some functionals reach 1e13 on silence."""

    @classmethod
    def fit(cls, chunks: Iterable[Floats], scaling: Scaling, limit: float) -> Self:
        """From rows that come a few at a time. A constant or empty column is scaled to zero."""
        count = mean = squares = np.zeros(1)
        low, high = np.full(1, np.inf), np.full(1, -np.inf)
        for chunk in chunks:
            known = ~np.isnan(chunk)
            added = known.sum(0)
            own_mean = chunk.sum(0, np.float64, where=known) / np.maximum(added, 1)
            own_squares = np.square(chunk - own_mean).sum(0, where=known)
            # Chan's update, which stays exact for a large mean with a small spread.
            shift, share = own_mean - mean, added / np.maximum(count + added, 1)
            squares = squares + own_squares + shift**2 * count * share
            mean, count = mean + shift * share, count + added
            low, high = np.fmin(low, np.fmin.reduce(chunk)), np.fmax(high, np.fmax.reduce(chunk))
        varies = high > low
        centre, spread = mean, np.sqrt(squares / np.maximum(count, 1))
        if scaling == "range":
            centre, spread = np.where(varies, low, 0), high - low
        gain = np.divide(1, spread, out=np.zeros_like(spread), where=varies & (spread > 1e-30))
        return cls(centre.astype(np.float32), gain.astype(np.float32), limit)

    def __call__(self, features: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = features - self.centre
            scaled *= self.gain
        return scaled.clip(-self.limit, self.limit, out=scaled)
