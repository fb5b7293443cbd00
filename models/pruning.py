"""Ending a trial that has stalled well below its peers."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

LEAST_PEERS, MOST_PEERS = 4, 30
GRACE_EPOCHS = 4
# Dev scores are noisy, so being a little behind is not enough.
MARGIN = 0.02


class Point(NamedTuple):
    """One epoch of a trial's curve."""

    fold: int
    work: float
    score: float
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
        """Whether to stop. A trial that has improved in its last two epochs is spared, however
        slowly it started; peers are judged at the same number of examples seen."""
        last = curve[-1]
        scores = [point.score for point in curve if point.fold == last.fold]
        if len(scores) < GRACE_EPOCHS or max(scores[-2:]) > max(scores[:-2]):
            return False
        return self._is_behind(curve, last.fold, last.work)

    def after_fold(self, curve: Curve) -> bool:
        return curve[-1].fold > 0 and self._is_behind(curve, curve[-1].fold, float("inf"))

    def _is_behind(self, curve: Curve, fold: int, work: float) -> bool:
        own, *others = (_standing(one, fold, work) for one in (curve, *self.peers))
        known = [standing for standing in others if standing is not None]
        if own is None or len(known) < LEAST_PEERS:
            return False
        return own < statistics.median(known) - MARGIN


def _standing(curve: Curve, fold: int, work: float) -> float | None:
    """The mean of each fold's best score, up to this point."""
    best: dict[int, float] = {}
    for point in curve:
        if (point.fold, point.work) <= (fold, work):
            best[point.fold] = max(point.score, best.get(point.fold, 0))
    return statistics.fmean(best.values()) if fold in best else None
