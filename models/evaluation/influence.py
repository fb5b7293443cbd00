"""Each metric as an `Estimate`: its value, and how much each example moves it.

`guesses` may have an axis of repetitions before that of the examples. A class without examples is
left out of the means.
"""

from collections.abc import Callable

import numpy as np

from eartune.data_io.corpus import Indices
from eartune.models.evaluation.intervals import Estimate


def uar(truth: Indices, guesses: Indices) -> Estimate:
    """The unweighted average recall."""
    labels, classes, support = np.unique(truth, return_inverse=True, return_counts=True)
    hits = np.where(guesses == truth, 1.0, 0.0)
    recalls = hits @ (truth[:, np.newaxis] == labels) / support
    influence = (hits - recalls[..., classes]) / support[classes] / len(labels)
    return Estimate(recalls.mean(-1), influence, (hits,))


def macro_f1(truth: Indices, guesses: Indices) -> Estimate:
    """The mean of the classes' F1, each of which is 2 · hits / (true + predicted examples)."""
    labels, classes, support = np.unique(truth, return_inverse=True, return_counts=True)
    hits = np.where(guesses == truth, 1.0, 0.0)
    is_predicted = guesses[..., np.newaxis] == labels
    denominators = support + is_predicted.sum(-2)
    f1 = 2 * (hits @ (truth[:, np.newaxis] == labels)) / denominators
    # An example adds to its class's numerator if it is a hit. It always adds to the denominators of
    # its true class and of its predicted class.
    gain = 2 * hits / denominators[..., classes]
    slopes = f1 / denominators
    cost = slopes[..., classes] + np.einsum("...ec,...c->...e", is_predicted, slopes)
    # The errors of a large class swamp the precision of a small one.
    others = (len(truth) - support) / max(len(labels) - 1, 1)
    sensitivity = max((1 + np.mean(others / support)) / 2, 1)
    return Estimate(f1.mean(-1), (gain - cost) / len(labels), (hits,), sensitivity=sensitivity)


ESTIMATORS: dict[str, Callable[[Indices, Indices], Estimate]] = {"uar": uar, "macro_f1": macro_f1}
