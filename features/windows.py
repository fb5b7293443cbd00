"""Context windows: which stretch of which utterance a network sees."""

from typing import NamedTuple, Self

import numpy as np

from eartune.data_io.corpus import Indices


class Windows(NamedTuple):
    owners: Indices
    """The utterance that each window is cut from."""
    starts: Indices
    """The first frame of each window in its utterance."""

    def take(self, chosen: Indices | slice) -> Self:
        return type(self)(self.owners[chosen], self.starts[chosen])


def sliding_windows(lengths: Indices, *, frames: int, hop: int) -> Windows:
    """Windows every `hop` frames. The last one ends with the utterance, so no frame is left out,
    and an utterance shorter than a window still gets one.

    >>> sliding_windows(np.array([320, 40]), frames=200, hop=50)
    Windows(owners=array([0, 0, 0, 0, 1]), starts=array([  0,  50, 100, 120,   0]))
    """
    slack = np.maximum(lengths - frames, 0)
    counts = _divide_up(slack, hop) + 1
    owners = np.repeat(np.arange(len(lengths)), counts)
    first_windows = counts.cumsum() - counts
    numbers_within_utterance = np.arange(len(owners)) - first_windows[owners]
    return Windows(owners, np.minimum(numbers_within_utterance * hop, slack[owners]))


def random_windows(lengths: Indices, *, frames: int, rng: np.random.Generator) -> Windows:
    """As many windows as would tile each utterance, each at a random place in it."""
    owners = np.repeat(np.arange(len(lengths)), _divide_up(lengths, frames))
    slack = np.maximum(lengths - frames, 0)
    return Windows(owners, rng.integers(slack[owners] + 1))


def _divide_up(counts: Indices, divisor: int) -> Indices:
    return (counts + divisor - 1) // divisor
