"""Scores of predicted labels. A class without examples is left out of every mean.

scikit-learn has these scores too, and a test holds them to its values. They are written here
because training scores every epoch many times, and its checks of the input would slow that.
Importing it would also slow `predict`.
"""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Indices

Ratios = npt.NDArray[np.float64]


def confusion(truth: Indices, guess: Indices, classes: int) -> Indices:
    """Rows are true classes and columns predicted ones."""
    return np.bincount(truth * classes + guess, minlength=classes**2).reshape(classes, classes)


def precision_recall_f1(counts: Indices) -> tuple[Ratios, Ratios, Ratios]:
    """Each class's precision, recall and F1, from a confusion matrix. Undefined ones are zero."""
    hits = counts.diagonal()
    support = counts.sum(1)
    predicted = counts.sum(0)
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
    """The mean of the classes' F1 scores."""
    return float(precision_recall_f1(counts)[2][counts.any(1)].mean())


METRICS: dict[str, Callable[[Indices], float]] = {"uar": uar, "macro_f1": macro_f1}


def score(metric: str, truth: Indices, probabilities: npt.NDArray[np.floating]) -> float:
    """The score of each example's most probable class, by the metric of this name."""
    return METRICS[metric](confusion(truth, probabilities.argmax(1), probabilities.shape[1]))
