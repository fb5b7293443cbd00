"""From how an input and the outputs move together, to its importance, direction and stability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eartune.data_io.corpus import Floats

# An input has a direction if the output's moves with it outweigh those against it by three to one.
LEAST_AGREEMENT = 0.5


class Changes(NamedTuple):
    """How an input and the outputs moved on the examples of one fold."""

    input: Floats
    """One value for each example. NaN means unknown, as where a measure is missing."""
    outputs: Floats
    """Examples × outputs, in standard deviations of each output."""


@dataclass(frozen=True)
class Direction:
    raises: str | None = None
    """The output that a higher value raises most, if it raises any consistently."""
    lowers: str | None = None
    """The output that a higher value lowers most."""
    stability: float | None = None
    """The share of the folds in which the stronger of those two effects has the same sign."""


def importance(changes: Sequence[Changes]) -> float:
    """The outputs' typical change, where 1 is the typical difference between two examples.

    Its square is Jansen's estimate of the total Sobol index.
    """
    outputs = np.vstack([fold.outputs for fold in changes])
    return float(np.sqrt(np.square(outputs).mean() / 2))


def direction(changes: Sequence[Changes], names: Sequence[str]) -> Direction:
    """Which of the outputs with these names follow the input, and in how many of the folds."""
    products = [np.nan_to_num(fold.input)[:, np.newaxis] * fold.outputs for fold in changes]
    by_fold = np.array([fold.sum(axis=0) for fold in products])
    net = by_fold.sum(axis=0)
    gross = np.abs(np.vstack(products)).sum(axis=0)
    consistent = np.where(np.abs(net) >= LEAST_AGREEMENT * gross, net, 0)
    if not consistent.any():
        return Direction()
    strongest = np.abs(consistent).argmax()
    agrees = np.sign(by_fold[:, strongest]) == np.sign(net[strongest])
    return Direction(
        raises=names[int(consistent.argmax())] if consistent.max() > 0 else None,
        lowers=names[int(consistent.argmin())] if consistent.min() < 0 else None,
        stability=float(agrees.mean()),
    )


def rank_stability(overall: Sequence[float], by_fold: Sequence[Sequence[float]]) -> list[float]:
    """For each of several groups, the share of the folds in which it keeps its overall rank.

    >>> rank_stability([0.9, 0.5, 0.4], [[0.9, 0.8], [0.6, 0.4], [0.3, 0.5]])
    [1.0, 0.5, 0.5]
    """
    ranks = np.argsort(np.argsort(overall))
    ranks_by_fold = np.argsort(np.argsort(by_fold, axis=0), axis=0)
    return (ranks_by_fold == ranks[:, np.newaxis]).mean(axis=1).tolist()
