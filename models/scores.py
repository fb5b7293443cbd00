"""Scores of predictions. A class without examples is left out of every mean.

scikit-learn and SciPy have these scores too, and tests hold them to their values. They are written
here because training scores every epoch many times, and those libraries' checks of the input would
slow that. Importing them would also slow `predict`.
"""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Indices

Ratios = npt.NDArray[np.float64]
Values = npt.NDArray[np.floating]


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


def ranks(values: Values) -> Ratios:
    """Each value's rank from one. Equal values share the mean of their ranks."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[place]


def auc(is_positive: npt.NDArray[np.bool_], values: Values) -> float:
    """The chance that a positive example has a higher value than a negative. NaN without both.

    >>> auc(np.array([False, True, False, True]), np.array([0.1, 0.3, 0.4, 0.8]))
    0.75
    """
    positives = np.count_nonzero(is_positive)
    negatives = len(is_positive) - positives
    if not positives or not negatives:
        return np.nan
    wins = ranks(values)[is_positive].sum() - positives * (positives + 1) / 2
    return float(wins / (positives * negatives))


def class_auc(truth: Indices, probabilities: Values) -> float:
    """The mean of each class's AUC against the rest. It is one half if only one class occurs."""
    present = np.unique(truth)
    if len(present) < 2:
        return 0.5
    return float(np.mean([auc(truth == label, probabilities[:, label]) for label in present]))


def pearson(truth: Values, predicted: Values) -> float:
    """Pearson's correlation. It is zero if either side is constant."""
    if not np.ptp(truth) or not np.ptp(predicted):
        return 0.0
    return float(np.corrcoef(truth, predicted)[0, 1])


def spearman(truth: Values, predicted: Values) -> float:
    """Spearman's rank correlation."""
    return pearson(ranks(truth), ranks(predicted))


def ccc(truth: Values, predicted: Values) -> float:
    """Lin's concordance correlation, which also punishes a wrong mean or spread.

    >>> round(ccc(np.array([1.0, 2.0, 3.0]), np.array([2.0, 3.0, 4.0])), 3)
    0.571
    """
    covariances = np.cov(truth, predicted, bias=True)
    offset = truth.mean(dtype=np.float64) - predicted.mean(dtype=np.float64)
    spread = covariances.trace() + offset**2
    return float(2 * covariances[0, 1] / spread) if spread else 0.0


def mae(truth: Values, predicted: Values) -> float:
    """The mean absolute error."""
    return float(np.abs(np.subtract(truth, predicted, dtype=np.float64)).mean())


def rmse(truth: Values, predicted: Values) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(np.square(np.subtract(truth, predicted, dtype=np.float64)).mean()))
