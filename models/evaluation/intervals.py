"""95% intervals that take the speaker as the unit, and McNemar's test.

The method needs only a score's value, its range and each example's influence on it, so it serves
any smooth metric, and the difference between two models. The variance between speakers is the
bias-reduced cluster-robust one, with Satterthwaite's degrees of freedom (Bell and McCaffrey, 2002).
As in Korn and Graubard (1998), that variance gives an effective number of examples, for which the
interval is Agresti and Coull's (1998).

Arrays with an entry for each example may have an axis of repetitions before it, so that a
simulation can judge thousands of samples in one call.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Indices

Interval = tuple[float, float]
Hits = npt.NDArray[np.bool_]
Doubles = npt.NDArray[np.float64]

UPPER_TAIL = 0.975
LONE_VARIANCE = 1 / 8
"""The variance between speakers that is assumed of a class with only one speaker. It is half of
the most that a recall can have."""


@dataclass(frozen=True)
class Estimate:
    """A score, together with what its uncertainty depends on."""

    value: Doubles
    influence: Doubles
    """For each example, the derivative of the score with respect to that example's weight."""
    outcomes: Doubles
    """How each example fared, such as 1 for right and 0 for wrong."""
    bounds: Interval = (0, 1)
    """The least and the most that the score can be."""

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference between two models' scores on the same examples."""
        return Estimate(
            self.value - other.value,
            self.influence - other.influence,
            self.outcomes - other.outcomes,
            (self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]),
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
            self._most_size(estimate.outcomes),
            np.maximum(most_variance, 1e-12) / np.maximum(variance, 1e-24),
        )
        size = np.maximum(size, self._least_size)
        example_variance = np.minimum(variance * size, most_variance)
        return _agresti_coull(estimate.value, example_variance, size, estimate.bounds)

    def _variance(self, estimate: Estimate) -> Doubles:
        """The estimate's variance, enlarged so that a normal quantile acts as Student's would."""
        from scipy.special import ndtri, stdtrit

        cell_totals = _totals(estimate.influence, self.cells)
        class_totals = _totals(cell_totals, self.cell_classes)
        expected = class_totals[..., self.cell_classes] * self.shares
        corrected = expected + (cell_totals - expected) * self._corrections
        between_speakers = np.square(_totals(corrected, self.cell_speakers)).sum(-1)
        between_speakers *= (stdtrit(self._freedom, UPPER_TAIL) / ndtri(UPPER_TAIL)) ** 2
        between_examples = np.square(estimate.influence).sum(-1)
        lowest, highest = estimate.bounds
        unseen = self.lone_classes * LONE_VARIANCE * (highest - lowest) / len(self.class_sizes) ** 2
        return np.maximum(between_speakers, between_examples) + unseen

    @cached_property
    def _concentrations(self) -> Doubles:
        """For each cell, the sum of the squared shares of its class's cells."""
        return _totals(self.shares**2, self.cell_classes)[self.cell_classes]

    @cached_property
    def _corrections(self) -> Doubles:
        """A cell pulls its class's mean towards itself, and so lies closer to that mean than to
        the truth. These factors undo that."""
        remaining = 1 - 2 * self.shares + self._concentrations
        return np.where(self.shares < 1, 1 / np.sqrt(np.maximum(remaining, 1e-12)), 0)

    @cached_property
    def _freedom(self) -> float:
        """Satterthwaite's degrees of freedom, if all cells vary alike and independently.

        They are trace(C)² / trace(C²) for the covariance C of the speakers' corrected totals. C is
        `diag(diagonal) + left @ right.T`, and is never formed, since it has speakers² entries.
        """
        from scipy.sparse import csr_array, hstack

        def by_speaker_and_class(values: Doubles) -> Any:
            return csr_array((values, (self.cell_speakers, self.cell_classes)))

        loads = self.shares * self._corrections
        pulls = self._concentrations - self.shares
        left = hstack([by_speaker_and_class(loads * pulls), by_speaker_and_class(-loads)])
        right = hstack([by_speaker_and_class(loads), by_speaker_and_class(loads * self.shares)])
        diagonal = _totals(loads**2, self.cell_speakers)
        product_diagonal = left.multiply(right).sum(1)
        core = right.T @ left
        trace = diagonal.sum() + product_diagonal.sum()
        trace_of_square = diagonal @ (diagonal + 2 * product_diagonal) + core.multiply(core.T).sum()
        return float(trace**2 / trace_of_square)

    @cached_property
    def _least_size(self) -> float:
        """The effective number of speakers, given how unequally they count in the score."""
        weights = _totals(self.shares, self.cell_speakers) / len(self.class_sizes)
        return 1 / float(weights @ weights)

    def _most_size(self, outcomes: Doubles) -> Doubles:
        """The effective number of examples, as far as these outcomes show them to be independent.

        Only a speaker with mixed outcomes shows that. Where nearly everyone is faultless, the next
        speaker may yet be wholly wrong in some class, so the number falls towards that of the cells.
        """
        squared_classes = len(self.class_sizes) ** 2
        example_weight = (1 / self.class_sizes).sum() / squared_classes
        cell_weight = self.shares @ self.shares / squared_classes
        means = _totals(outcomes, self.speakers) / self.speaker_sizes
        deviations = _totals(np.abs(outcomes - means[..., self.speakers]), self.speakers)
        mixed = np.count_nonzero(deviations, axis=-1)
        doubt = (1 - mixed / len(self.speaker_sizes)) / (1 + mixed)
        return 1 / (doubt * cell_weight + (1 - doubt) * example_weight)


def _totals(values: Doubles, groups: Indices) -> Doubles:
    """The sum of each group's values, along the last axis."""
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return (members @ values.T).T


def _agresti_coull(
    mean: Doubles, variance: Doubles, size: Doubles, bounds: Interval
) -> tuple[Doubles, Doubles]:
    """A normal interval for the mean of `size` observations, after adding made-up ones at both
    bounds, which keep a perfect score from having no uncertainty.

    A score gets two at each bound. A difference gets one, as in Bonett and Price (2012).
    """
    from scipy.special import ndtri

    lowest, highest = bounds
    added = 2 / (highest - lowest)
    padded_size = size + 2 * added
    centre = (size * mean + added * (lowest + highest)) / padded_size
    squares = size * (variance + mean**2) + added * (lowest**2 + highest**2)
    reach = ndtri(UPPER_TAIL) * np.sqrt((squares / padded_size - centre**2) / padded_size)
    return np.maximum(centre - reach, lowest), np.minimum(centre + reach, highest)


def mcnemar_p(hits: Hits, other_hits: Hits) -> float:
    """The exact two-sided test, which assumes that the examples are independent."""
    from scipy.stats import binomtest

    wins = np.count_nonzero(hits & ~other_hits)
    disagreements = np.count_nonzero(hits != other_hits)
    return float(binomtest(wins, disagreements).pvalue) if disagreements else 1.0
