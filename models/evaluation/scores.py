"""Scores of predicted labels. A class without examples is left out of every mean."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Indices

Metric = Literal["uar", "macro_f1"]
Ratios = npt.NDArray[np.float64]


def confusion(truth: Indices, guess: Indices, classes: int) -> Indices:
    """Rows are true classes and columns predicted ones."""
    return np.bincount(truth * classes + guess, minlength=classes**2).reshape(classes, classes)


def precision_recall_f1(counts: Indices) -> tuple[Ratios, Ratios, Ratios]:
    hits, support, predicted = counts.diagonal(), counts.sum(1), counts.sum(0)
    return (
        hits / np.maximum(predicted, 1),
        hits / np.maximum(support, 1),
        2 * hits / np.maximum(support + predicted, 1),
    )


def uar(counts: Indices) -> float:
    """Unweighted average recall.

    >>> uar(np.array([[9, 1, 0], [1, 1, 0], [0, 0, 0]]))
    0.7
    """
    return float(precision_recall_f1(counts)[1][counts.any(1)].mean())


def macro_f1(counts: Indices) -> float:
    return float(precision_recall_f1(counts)[2][counts.any(1)].mean())


METRICS: dict[Metric, Callable[[Indices], float]] = {"uar": uar, "macro_f1": macro_f1}


def score(metric: Metric, truth: Indices, probabilities: npt.NDArray[np.floating]) -> float:
    return METRICS[metric](confusion(truth, probabilities.argmax(1), probabilities.shape[1]))
