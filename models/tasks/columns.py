"""What regression and multi-label tasks share: a column for each target, with gaps."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats


def known_columns(targets: Floats, outputs: npt.NDArray[Any]) -> Iterator[tuple[Floats, Any]]:
    """Each target's known values, with the outputs for just those examples."""
    for truth, predicted in zip(targets.T, outputs.T, strict=True):
        is_known = ~np.isnan(truth)
        yield truth[is_known], predicted[is_known]


def mean_over_targets(function: Callable[[Any, Any], float]) -> Callable[[Floats, Any], float]:
    """A score of one target as a score of all: its mean over those for which it is defined."""

    def mean_score(targets: Floats, outputs: npt.NDArray[Any]) -> float:
        columns = known_columns(targets, outputs)
        scores = [function(truth, predicted) for truth, predicted in columns if len(truth)]
        defined = [score for score in scores if not np.isnan(score)]
        return float(np.mean(defined)) if defined else 0.0

    return mean_score
