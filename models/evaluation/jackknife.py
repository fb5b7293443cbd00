"""95% intervals for the scores of a regression, from leaving out one speaker at a time.

Every score here is a function of a few sums, so all the scores without one speaker cost no more
than the score itself. Arrays may have an axis of repetitions before that of the examples, so that a
simulation can judge thousands of samples in one call.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from eartune.data_io.corpus import Indices
from eartune.models.evaluation.intervals import (
    UPPER_TAIL,
    Doubles,
    Interval,
    group_totals,
    widening,
)

LEAST_SPEAKERS = 5
ALMOST_ONE = 1 - 1e-9
Scale = Literal["correlation", "error", "difference"]
_TRANSFORMS: dict[Scale, tuple[Callable[[Doubles], Doubles], Callable[[Doubles], Doubles]]] = {
    "correlation": (lambda score: np.arctanh(np.clip(score, -ALMOST_ONE, ALMOST_ONE)), np.tanh),
    "error": (lambda score: np.log(np.maximum(score, 1e-12)), np.exp),
    "difference": (np.asarray, np.asarray),
}
"""To the scale on which a score is about normal, and back."""


@dataclass(frozen=True)
class Replicates:
    """A score, and what it would be without each speaker."""

    value: Doubles
    left_out: Doubles
    scale: Scale

    def __sub__(self, other: "Replicates") -> "Replicates":
        """The paired difference between two models' scores on the same examples."""
        return Replicates(self.value - other.value, self.left_out - other.left_out, "difference")


def mean_replicates(parts: Sequence[Replicates]) -> Replicates:
    """The mean of several targets' scores."""
    return Replicates(
        np.mean([part.value for part in parts], axis=0),
        np.mean([part.left_out for part in parts], axis=0),
        parts[0].scale,
    )


class Jackknife:
    """Which speaker each scored example has.

    Args:
        speakers: A number for each example's speaker. Independent examples each have their own.
    """

    def __init__(self, speakers: Indices) -> None:
        _, self.speakers, self.sizes = np.unique(speakers, return_inverse=True, return_counts=True)

    def replicates(self, metric: str, truth: Doubles, predictions: Doubles) -> Replicates:
        """One target's score by the metric of this name. A true value that is NaN is left out."""
        is_known = ~np.isnan(truth)
        if metric == "spearman":
            from scipy.stats import rankdata

            # The ranks are not drawn again without each speaker. Coverage is as good without that.
            known_predictions = np.where(is_known, predictions, np.nan)
            truth = rankdata(truth, axis=-1, nan_policy="omit")
            predictions = rankdata(known_predictions, axis=-1, nan_policy="omit")
        terms = _Means.terms(truth, predictions)
        by_speaker = [group_totals(np.where(is_known, term, 0.0), self.speakers) for term in terms]
        whole = [totals.sum(-1, keepdims=True) for totals in by_speaker]
        rest = [total - totals for total, totals in zip(whole, by_speaker, strict=True)]
        function, scale = _SCORES[metric]
        with np.errstate(divide="ignore", invalid="ignore"):
            value = function(_Means.of(whole))[..., 0]
            return Replicates(value, function(_Means.of(rest)), scale)

    def interval(self, replicates: Replicates) -> Interval | None:
        """The 95% interval, or None with too few speakers or where the score is undefined."""
        if len(self.sizes) < LEAST_SPEAKERS:
            return None
        low, high = self.limits(replicates)
        return (float(low), float(high)) if np.isfinite([low, high]).all() else None

    def limits(self, replicates: Replicates) -> tuple[Doubles, Doubles]:
        """The lower and the upper limit for each repetition."""
        from scipy.special import stdtrit

        count = len(self.sizes)
        shares = self.sizes / self.sizes.sum()
        # Speakers with few examples say little, so uneven speakers count as fewer.
        freedom = max(1 / (shares @ shares) - 1, 1)
        forward, back = _TRANSFORMS[replicates.scale]
        error = np.sqrt((count - 1) * forward(replicates.left_out).var(-1))
        quantile = stdtrit(freedom, UPPER_TAIL) * widening(count, replicates.scale == "difference")
        reach = quantile * error
        centre = forward(replicates.value)
        with np.errstate(over="ignore"):
            return back(centre - reach), back(centre + reach)


class _Means(NamedTuple):
    """The means over some examples from which every score follows."""

    truth: Doubles
    prediction: Doubles
    squared_truth: Doubles
    squared_prediction: Doubles
    absolute_error: Doubles
    squared_error: Doubles

    @staticmethod
    def terms(truth: Doubles, predictions: Doubles) -> list[Doubles]:
        """A one for each example, followed by what each of the means is taken of."""
        errors = predictions - truth
        # Values far from zero would lose their variance to rounding.
        origin = np.nanmean(truth, axis=-1, keepdims=True)
        truth = truth - origin
        predictions = predictions - origin
        ones = np.ones_like(errors)
        return [ones, truth, predictions, truth**2, predictions**2, np.abs(errors), errors**2]

    @classmethod
    def of(cls, totals: Sequence[Doubles]) -> "_Means":
        """From the totals of `terms`."""
        count, *sums = totals
        return cls(*(total / count for total in sums))

    @property
    def variances(self) -> tuple[Doubles, Doubles]:
        return self.squared_truth - self.truth**2, self.squared_prediction - self.prediction**2

    @property
    def covariance(self) -> Doubles:
        product = (self.squared_truth + self.squared_prediction - self.squared_error) / 2
        return product - self.truth * self.prediction


def _ccc(means: _Means) -> Doubles:
    of_truth, of_predictions = means.variances
    bias = means.truth - means.prediction
    return 2 * means.covariance / (of_truth + of_predictions + bias**2)


def _pearson(means: _Means) -> Doubles:
    of_truth, of_predictions = means.variances
    is_constant = np.minimum(of_truth, of_predictions) <= 1e-12 * means.squared_error
    return np.where(is_constant, np.nan, means.covariance / np.sqrt(of_truth * of_predictions))


_SCORES: dict[str, tuple[Callable[[_Means], Doubles], Scale]] = {
    "ccc": (_ccc, "correlation"),
    "pearson": (_pearson, "correlation"),
    "spearman": (_pearson, "correlation"),
    "mae": (lambda means: means.absolute_error, "error"),
    "rmse": (lambda means: np.sqrt(np.maximum(means.squared_error, 0)), "error"),
}
