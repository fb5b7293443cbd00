"""Summaries of an encoder's frames over time."""

from collections.abc import Sequence

import numpy as np

from eartune.data_io.corpus import Floats


class Moments:
    """Each layer's mean and standard deviation, over frames that come one piece at a time."""

    def __init__(self, layers: int, width: int) -> None:
        self._frames = 0
        self._sums = np.zeros((layers, width))
        self._squares = np.zeros((layers, width))

    def add(self, layers: Sequence[Floats]) -> None:
        self._frames += len(layers[0])
        for number, layer in enumerate(layers):
            precise = layer.astype(np.float64)
            self._sums[number] += precise.sum(axis=0)
            self._squares[number] += np.einsum("tc,tc->c", precise, precise)

    def row(self) -> Floats:
        """One row with the first layer's means and deviations, then the second's, and so on."""
        means = self._sums / self._frames
        variances = self._squares / self._frames - means**2
        deviations = np.sqrt(variances.clip(min=0))
        return np.hstack([means, deviations]).reshape(1, -1).astype(np.float32)


def average_frames(frames: Floats, factor: int) -> Floats:
    """The mean of each run of `factor` frames. The last run may be shorter.

    >>> average_frames(np.arange(5, dtype=np.float32)[:, None], 2).ravel().tolist()
    [0.5, 2.5, 4.0]
    """
    runs = np.split(frames, range(factor, len(frames), factor))
    return np.stack([run.mean(axis=0) for run in runs])
