"""Ending a trial that has stalled well below its peers."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

LEAST_PEERS = 4
MOST_PEERS = 30
GRACE_EPOCHS = 4
# Dev scores are noisy, so being a little behind is not enough.
MARGIN = 0.02
# An error such as MAE is in the target's own units, so its margin is a share of it.
ERROR_MARGIN = 0.05


class Point(NamedTuple):
    """One epoch of a trial's curve."""

    fold: int
    work: float
    score: float
    """The objective on the fold's dev examples, such that more is always better."""
    loss: float | None = None
    learning_rate: float | None = None


Curve = Sequence[Point]


@dataclass(frozen=True)
class Pruner:
    """Holds the curves of finished trials of the same family and features.

    It travels with the trial, so a worker decides by itself, and the same way every time.
    """

    peers: Sequence[Curve] = ()

    def after_epoch(self, curve: Curve) -> bool:
        """Whether to stop. Peers are judged at the same number of examples seen.

        A trial that has improved in its last two epochs is spared, however slowly it started.
        """
        last = curve[-1]
        scores = [point.score for point in curve if point.fold == last.fold]
        if len(scores) < GRACE_EPOCHS or max(scores[-2:]) > max(scores[:-2]):
            return False
        return self._is_behind(curve, last.fold, last.work)

    def after_fold(self, curve: Curve) -> bool:
        """Whether to stop. The first fold alone decides nothing, since it may be unlucky."""
        fold = curve[-1].fold
        return fold > 0 and self._is_behind(curve, fold, math.inf)

    def _is_behind(self, curve: Curve, fold: int, work: float) -> bool:
        standing = _standing(curve, fold, work)
        peers = [_standing(peer, fold, work) for peer in self.peers]
        known = [peer for peer in peers if peer is not None]
        if standing is None or len(known) < LEAST_PEERS:
            return False
        median = statistics.median(known)
        # Errors are negated on a curve, so that more is better.
        margin = MARGIN if median >= 0 else -median * ERROR_MARGIN
        return standing < median - margin


def _standing(curve: Curve, fold: int, work: float) -> float | None:
    """The mean of each fold's best score, up to this point."""
    best: dict[int, float] = {}
    for point in curve:
        if (point.fold, point.work) <= (fold, work):
            best[point.fold] = max(point.score, best.get(point.fold, -math.inf))
    return statistics.fmean(best.values()) if fold in best else None
