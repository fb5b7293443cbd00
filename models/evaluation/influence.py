"""Each metric as an `Estimate`: its value, and how much each example moves it.

`guesses` and `scores` may have an axis of repetitions before that of the examples. A class without
examples is left out of the means.
"""

from collections.abc import Callable, Sequence

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.models.evaluation.intervals import Estimate, Hits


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


def accuracy(truth: Indices, guesses: Indices) -> Estimate:
    """The share of the examples whose class was guessed."""
    return share(guesses == truth)


ESTIMATORS: dict[str, Callable[[Indices, Indices], Estimate]] = {
    "uar": uar,
    "macro_f1": macro_f1,
    "accuracy": accuracy,
}


def share(hits: Hits) -> Estimate:
    """The share of the examples that are hits."""
    outcomes = np.where(hits, 1.0, 0.0)
    value = outcomes.mean(-1)
    return Estimate(value, (outcomes - value[..., np.newaxis]) / hits.shape[-1], (outcomes,))


def label_f1(is_true: Hits, is_guessed: Hits) -> Estimate:
    """The F1 of one label, which some of the examples must have."""
    found = np.where(is_true & is_guessed, 1.0, 0.0)
    mentions = np.where(is_true, 1.0, 0.0) + np.where(is_guessed, 1.0, 0.0)
    denominator = mentions.sum(-1, keepdims=True)
    f1 = 2 * found.sum(-1, keepdims=True) / denominator
    hits = np.where(is_true == is_guessed, 1.0, 0.0)
    influence = (2 * found - f1 * mentions) / denominator
    return Estimate(f1[..., 0], influence, (hits,))


def auc(is_positive: Hits, scores: Floats) -> Estimate:
    """The area under the ROC curve, from DeLong's placements. Both sides must have examples.

    An example's placement is the share of the other side against which it is ranked correctly.
    """
    from scipy.stats import rankdata

    ranks = rankdata(scores, axis=-1)
    placements = np.empty_like(ranks)
    side_sizes = np.empty(len(is_positive))
    for side in is_positive, ~is_positive:
        others_below = ranks[..., side] - rankdata(scores[..., side], axis=-1)
        placements[..., side] = others_below / np.count_nonzero(~side)
        side_sizes[side] = np.count_nonzero(side)
    placements[..., ~is_positive] = 1 - placements[..., ~is_positive]
    value = placements[..., is_positive].mean(-1)
    influence = (placements - value[..., np.newaxis]) / side_sizes
    return Estimate(value, influence, (placements,), is_skewed=True)


def mean_estimate(parts: Sequence[Estimate]) -> Estimate:
    """The mean of several scores on the same examples, such as one for each label."""
    return Estimate(
        np.mean([part.value for part in parts], axis=0),
        np.mean([part.influence for part in parts], axis=0),
        (np.mean([part.outcomes[0] for part in parts], axis=0),),
        sensitivity=float(np.mean([part.sensitivity for part in parts])),
        is_skewed=parts[0].is_skewed,
    )
