"""95% intervals that take the speaker as the unit, and McNemar's test."""

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Indices

Interval = tuple[float, float]
Hits = npt.NDArray[np.bool_]
UPPER_TAIL = 0.975


def uar_interval(truth: Indices, hits: Hits, groups: Indices | None) -> Interval | None:
    """None for a single speaker; with `groups` None, the clips count as independent."""
    return _interval(truth, hits.astype(float), groups, (0, 1))


def difference_interval(
    truth: Indices, hits: Hits, other_hits: Hits, groups: Indices | None
) -> Interval | None:
    """For one model's UAR less another's on the same examples."""
    return _interval(truth, hits.astype(float) - other_hits, groups, (-1, 1))


def mcnemar_p(hits: Hits, other_hits: Hits) -> float:
    """The exact two-sided test, which assumes that the examples are independent."""
    from scipy.special import bdtr

    wins, losses = int((hits & ~other_hits).sum()), int((~hits & other_hits).sum())
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def _interval(
    truth: Indices, values: npt.NDArray[np.float64], groups: Indices | None, bounds: Interval
) -> Interval | None:
    """For the mean over classes of each class's mean value."""
    from scipy.special import ndtri, stdtrit

    _, truth, support = np.unique(truth, return_inverse=True, return_counts=True)
    classes, sums = len(support), np.bincount(truth, values)
    means = sums / support
    # After Agresti and Coull, made-up examples at both bounds keep a perfect score from having
    # no uncertainty; four in all, shared among the classes.
    extra = 2 / classes
    padded = support + 2 * extra
    padded_means = (sums + extra * sum(bounds)) / padded
    squares = (np.bincount(truth, values**2) + extra * (bounds[0] ** 2 + bounds[1] ** 2)) / padded
    reach = ndtri(UPPER_TAIL) * np.sqrt(((squares - padded_means**2) / padded).sum()) / classes
    low, high = padded_means.mean() - reach, padded_means.mean() + reach
    if groups is not None:
        _, groups = np.unique(groups, return_inverse=True)
        if (count := groups.max() + 1) < 2:
            return None
        influence = np.bincount(groups, (values - means[truth]) / support[truth] / classes)
        reach = stdtrit(count - 1, UPPER_TAIL) * np.sqrt(
            count / (count - 1) * influence @ influence
        )
        low, high = min(low, means.mean() - reach), max(high, means.mean() + reach)
    return float(max(low, bounds[0])), float(min(high, bounds[1]))
