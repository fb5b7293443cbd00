"""What regression and multi-label tasks share: a column for each target, with gaps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpora.target_names import align_targets, with_targets
from eartune.data_io.corpus import Corpus, Floats
from eartune.models.tasks.task import Targets, Task


@dataclass(frozen=True)
class ColumnTask(Task):
    """A task whose targets have the shape of its predictions, with NaN for missing values."""

    names: tuple[str, ...]

    @classmethod
    def from_corpora(
        cls, corpora: Sequence[Corpus], names: Sequence[str] | None = None
    ) -> tuple[Self, list[Corpus]]:
        aligned = align_targets(corpora, names)
        return cls(tuple(aligned[0].classes)), aligned

    def targets(self, corpus: Corpus) -> Targets:
        return with_targets(corpus, self.names).targets.to_numpy(np.float32, copy=True)

    def ideal_outputs(self, targets: Targets) -> Floats:
        return targets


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
