"""95% intervals that take the speaker as the unit, and McNemar's test.

The method needs only a score's value, its range and each example's influence on it, so it serves
any smooth metric, and the difference between two models. The variance between speakers is the
bias-reduced cluster-robust one, with Satterthwaite's degrees of freedom (Bell and McCaffrey, 2002).
As in Korn and Graubard (1998), that variance gives an effective number of examples, for which a
score's interval is Agresti and Coull's (1998).

Arrays with an entry for each example may have an axis of repetitions before it, so that a
simulation can judge thousands of samples in one call.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Indices

Interval = tuple[float, float]
Hits = npt.NDArray[np.bool_]
Doubles = npt.NDArray[np.float64]

UPPER_TAIL = 0.975
NORMAL_QUANTILE = NormalDist().inv_cdf(UPPER_TAIL)
TINY = 1e-15
LONE_VARIANCE = 1 / 8
"""The variance between speakers that is assumed of a class with only one speaker. It is half of
the most that a recall can have."""


@dataclass(frozen=True)
class Estimate:
    """A score, together with what its uncertainty depends on."""

    value: Doubles
    influence: Doubles
    """For each example, the derivative of the score with respect to that example's weight."""
    outcomes: tuple[Doubles, ...]
    """How each example fared, such as 1 for right and 0 for wrong. A score has one such array. A
    difference has each model's, and the difference between them."""
    bounds: Interval = (0, 1)
    """The least and the most that the score can be."""
    sensitivity: float = 1
    """How fast a perfect score falls as a small share of all the examples goes wrong."""
    is_difference: bool = False
    is_skewed: bool = False
    """Whether it is so skewed that its interval needs `widening`, as the AUC is."""

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference between two models' scores on the same examples."""
        return Estimate(
            self.value - other.value,
            self.influence - other.influence,
            (*self.outcomes, *other.outcomes, self.outcomes[0] - other.outcomes[0]),
            (self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]),
            self.sensitivity,
            is_difference=True,
            is_skewed=self.is_skewed,
        )


class Design:
    """Which class and which speaker each scored example has. A cell is one speaker's examples of
    one class.

    Args:
        classes: A number for each example's class. Every class counts the same in the score.
        speakers: A number for each example's speaker, or None if the examples are independent.
    """

    def __init__(self, classes: Indices, speakers: Indices | None) -> None:
        if speakers is None:
            speakers = np.arange(len(classes))
        _, self.classes, self.class_sizes = np.unique(
            classes, return_inverse=True, return_counts=True
        )
        _, self.speakers, self.speaker_sizes = np.unique(
            speakers, return_inverse=True, return_counts=True
        )
        class_count = len(self.class_sizes)
        codes, self.cells, self.cell_sizes = np.unique(
            self.speakers * class_count + self.classes, return_inverse=True, return_counts=True
        )
        self.cell_speakers, self.cell_classes = np.divmod(codes, class_count)
        # The share of its class's examples that each cell holds.
        self.shares = self.cell_sizes / self.class_sizes[self.cell_classes]
        self.speaker_weights = group_totals(self.shares, self.cell_speakers) / class_count

    @property
    def lone_classes(self) -> int:
        """How many classes have all their examples from one speaker."""
        return int(np.count_nonzero(self.shares == 1))

    @property
    def allows_interval(self) -> bool:
        """Whether most classes have two speakers, and so can show how much speakers differ."""
        return self.lone_classes < len(self.class_sizes) / 2

    def interval(self, estimate: Estimate) -> Interval | None:
        """The 95% interval of one estimate, or None if this design allows none."""
        if not self.allows_interval:
            return None
        low, high = self.limits(estimate)
        return float(low), float(high)

    def limits(self, estimate: Estimate) -> tuple[Doubles, Doubles]:
        """The lower and the upper limit for each repetition of the estimate."""
        lowest, highest = estimate.bounds
        # No score within these bounds can vary more than this from one example to the next.
        most_variance = (estimate.value - lowest) * (highest - estimate.value)
        variance = self._variance(estimate)
        # Each example is at best an independent observation, and at worst each speaker is one.
        size = np.minimum(
            self._most_size(estimate),
            np.maximum(most_variance, TINY) / np.maximum(variance, TINY**2),
        )
        size = np.maximum(size, 1 / (self.speaker_weights @ self.speaker_weights))
        example_variance = np.minimum(variance * size, most_variance)
        if estimate.is_difference:
            low, high = _paired(estimate.value, example_variance, size)
        else:
            low, high = _agresti_coull(estimate.value, example_variance, size, estimate.bounds)
        if estimate.is_skewed and not estimate.is_difference:
            logit_low, logit_high = _on_logit_scale(estimate.value, variance)
            low = np.minimum(low, logit_low)
            high = np.maximum(high, logit_high)
        return np.maximum(low, lowest), np.minimum(high, highest)

    def _variance(self, estimate: Estimate) -> Doubles:
        """The estimate's variance, enlarged so that a normal quantile acts as Student's would."""
        from scipy.special import stdtrit

        cell_totals = group_totals(estimate.influence, self.cells)
        class_totals = group_totals(cell_totals, self.cell_classes)
        expected = class_totals[..., self.cell_classes] * self.shares
        deviations = (cell_totals - expected) * _corrections(self.shares, self.cell_classes)
        speaker_totals = group_totals(expected + deviations, self.cell_speakers)
        between_speakers = np.square(speaker_totals).sum(-1)
        between_speakers *= (stdtrit(self._freedom(deviations), UPPER_TAIL) / NORMAL_QUANTILE) ** 2
        if estimate.is_difference:
            between_speakers = np.maximum(between_speakers, self._pooled_variance(deviations))
        if estimate.is_skewed:
            between_speakers *= widening(len(self.speaker_sizes), estimate.is_difference) ** 2
        between_examples = np.square(estimate.influence).sum(-1)
        lowest, highest = estimate.bounds
        unseen = self.lone_classes * LONE_VARIANCE * (highest - lowest) / len(self.class_sizes) ** 2
        return np.maximum(between_speakers, between_examples) + unseen

    def _pooled_variance(self, deviations: Doubles) -> Doubles:
        """The variance if speakers differ as much in each class as they do on average.

        The few speakers of a small class may agree by luck, and so hide how uncertain it is.
        """
        squared_shares = group_totals(self.shares**2, self.cell_classes)
        of_one_speaker = group_totals(deviations**2, self.cell_classes) / squared_shares
        freedoms = np.bincount(self.cell_classes) - 1
        pooled = of_one_speaker @ freedoms / max(freedoms.sum(), 1)
        return pooled * squared_shares[freedoms > 0].sum()

    def _freedom(self, deviations: Doubles) -> Doubles:
        """The degrees of freedom: those of all the speakers, or by Welch's rule fewer, where most
        of the variance comes from classes with few speakers."""
        (overall,) = _satterthwaite(self.speaker_weights, np.zeros_like(self.speaker_sizes))
        by_class = _satterthwaite(self.shares, self.cell_classes)
        variances = group_totals(deviations**2, self.cell_classes) + TINY
        welch = variances.sum(-1) ** 2 / (variances**2 / by_class).sum(-1)
        return np.minimum(overall, welch)

    def _most_size(self, estimate: Estimate) -> Doubles:
        """The effective number of examples, as far as these outcomes show them to be independent.

        Only a speaker with mixed outcomes shows that. Where nearly everyone is faultless, the next
        speaker may yet be wrong in a whole class, or in half of all their examples.
        """
        squared_classes = len(self.class_sizes) ** 2
        if_independent = (1 / self.class_sizes).sum() / squared_classes
        if_dependent = estimate.sensitivity * max(
            self.shares @ self.shares / squared_classes,
            self.speaker_weights @ self.speaker_weights / 2,
        )
        mixed = np.min([self._mixed_speakers(outcomes) for outcomes in estimate.outcomes], axis=0)
        doubt = (1 - mixed / len(self.speaker_sizes)) / (1 + mixed / 2)
        return 1 / (doubt * if_dependent + (1 - doubt) * if_independent)

    def _mixed_speakers(self, outcomes: Doubles) -> Indices:
        """How many speakers have examples that did not all fare alike."""
        means = group_totals(outcomes, self.speakers) / self.speaker_sizes
        deviations = group_totals(np.abs(outcomes - means[..., self.speakers]), self.speakers)
        return np.count_nonzero(deviations, axis=-1)


def widening(speakers: int, is_difference: bool) -> float:
    """How much wider than Student's the interval of a skewed score must be to cover 95%.

    The numbers were set by simulation, in which Student's interval alone covered as little as .87.
    """
    return 1 + (5 if is_difference else 3) / speakers


def _corrections(shares: Doubles, groups: Indices) -> Doubles:
    """A value pulls its group's weighted mean towards itself, and so lies closer to that mean than
    to the truth. These factors undo that. `shares` are the weights, which add up to one by group.
    """
    remaining = 1 - 2 * shares + group_totals(shares**2, groups)[groups]
    return np.where(shares < 1, 1 / np.sqrt(np.maximum(remaining, TINY)), 0)


def _satterthwaite(shares: Doubles, groups: Indices) -> Doubles:
    """For each group, the degrees of freedom of the variance of its weighted mean.

    They are trace(C)² / trace(C²), where C is the covariance of the corrected deviations. Off its
    diagonal, C[i, j] is loads[i] · loads[j] · (offsets[i] + offsets[j]), so sums give both traces.
    """
    trace = group_totals(shares**2, groups)
    squared_loads = (shares * _corrections(shares, groups)) ** 2
    offsets = trace[groups] / 2 - shares
    sums = [group_totals(squared_loads * offsets**power, groups) for power in range(3)]
    all_pairs = 2 * sums[0] * sums[2] + 2 * sums[1] ** 2
    self_pairs = group_totals((2 * squared_loads * offsets) ** 2, groups)
    return trace**2 / (group_totals(shares**4, groups) + all_pairs - self_pairs)


def group_totals(values: Doubles, groups: Indices) -> Doubles:
    """The sum of each group's values, along the last axis."""
    if values.ndim == 1:
        return np.bincount(groups, values).astype(np.float64)
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return (members @ values.T).T


def _agresti_coull(
    mean: Doubles, variance: Doubles, size: Doubles, bounds: Interval
) -> tuple[Doubles, Doubles]:
    """A normal interval for the mean of `size` observations, after adding two made-up ones at each
    bound, which keep a perfect score from having no uncertainty.

    The made-up observations pull the interval towards the middle, so it is widened where needed to
    hold the plain normal interval.
    """
    lowest, highest = bounds
    padded_size = size + 4
    centre = (size * mean + 2 * (lowest + highest)) / padded_size
    squares = size * (variance + mean**2) + 2 * (lowest**2 + highest**2)
    reach = NORMAL_QUANTILE * np.sqrt((squares / padded_size - centre**2) / padded_size)
    plain_reach = NORMAL_QUANTILE * np.sqrt(variance / size)
    low = np.minimum(centre - reach, mean - plain_reach)
    high = np.maximum(centre + reach, mean + plain_reach)
    return low, high


def _on_logit_scale(value: Doubles, variance: Doubles) -> tuple[Doubles, Doubles]:
    """A normal interval for the log-odds of a share. A share of 0 or 1 is both of its limits."""
    from scipy.special import expit, logit

    slope = value * (1 - value)
    reach = NORMAL_QUANTILE * np.sqrt(variance) / np.where(slope > 0, slope, np.inf)
    return expit(logit(value) - reach), expit(logit(value) + reach)


def _paired(mean: Doubles, variance: Doubles, size: Doubles) -> tuple[Doubles, Doubles]:
    """A normal interval for the mean of `size` differences.

    Two models that never disagree here may still do so elsewhere. The second term allows for that:
    alone, it gives a reach of z² / size, which is about Wilson's limit for an unseen event.
    """
    reach = NORMAL_QUANTILE * np.sqrt(variance / size + (NORMAL_QUANTILE / size) ** 2)
    return mean - reach, mean + reach


def mcnemar_p(hits: Hits, other_hits: Hits) -> float:
    """The exact two-sided test, which assumes that the examples are independent."""
    from scipy.stats import binomtest

    wins = np.count_nonzero(hits & ~other_hits)
    disagreements = np.count_nonzero(hits != other_hits)
    return float(binomtest(wins, disagreements).pvalue) if disagreements else 1.0
