"""How well one property of the examples tells one target, by speaker-grouped folds.

scikit-learn has such models, but importing it would delay every search.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Indices
from eartune.data_io.tables.cells import Doubles, Mask


@dataclass(frozen=True)
class Probe(ABC):
    """A target that properties are tried on. All arrays have a value for each example."""

    metric: ClassVar[str]
    margin: ClassVar[float]
    """How far above chance a score must be to matter, however many examples there are."""

    target: str
    truth: np.ndarray
    held_out: Sequence[Mask]
    weights: Doubles

    @property
    @abstractmethod
    def chance(self) -> float: ...

    @abstractmethod
    def standard_error(self, units: Indices) -> float:
        """That of a score at chance, if examples with equal `units` count as one."""

    @abstractmethod
    def score_numbers(self, values: Doubles) -> float:
        """The held-out score of a property that is a number, or NaN where it is missing."""

    @abstractmethod
    def score_categories(self, codes: Indices) -> float:
        """The held-out score of a property whose categories are numbered from 0."""


class ClassProbe(Probe):
    """`truth` numbers the classes from 0, and each of them occurs."""

    metric = "UAR"
    margin = 0.1

    @property
    def chance(self) -> float:
        return 1 / (int(self.truth.max()) + 1)

    def standard_error(self, units: Indices) -> float:
        counts = pd.Series(units).groupby(self.truth).nunique()
        return float(np.sqrt((self.chance * (1 - self.chance) / counts).sum()) / len(counts))

    def score_numbers(self, values: Doubles) -> float:
        """Each example is given the class whose mean is nearest."""
        hits = np.full(len(values), self.chance)
        is_known = ~np.isnan(values)
        for held in self.held_out:
            fit = is_known & ~held
            if not fit.any():
                continue
            sizes = np.bincount(self.truth[fit])
            classes = np.flatnonzero(sizes)
            means = np.bincount(self.truth[fit], values[fit])[classes] / sizes[classes]
            scored = is_known & held
            nearest = np.abs(values[scored, None] - means).argmin(axis=1)
            hits[scored] = classes[nearest] == self.truth[scored]
        return self._uar(hits)

    def score_categories(self, codes: Indices) -> float:
        """Each category is given the class that has the largest share of its examples there."""
        hits = np.empty(len(codes))
        for held in self.held_out:
            shares = np.zeros((codes.max() + 1, self.truth.max() + 1))
            np.add.at(shares, (codes[~held], self.truth[~held]), self.weights[~held])
            shares /= np.maximum(shares.sum(axis=0), np.finfo(float).tiny)
            # Classes that tie, as all do in a new category, share the hit.
            is_best = np.isclose(shares, shares.max(axis=1, keepdims=True))[codes[held]]
            hits[held] = is_best[np.arange(len(is_best)), self.truth[held]] / is_best.sum(axis=1)
        return self._uar(hits)

    def _uar(self, hits: Doubles) -> float:
        sums = np.bincount(self.truth, hits * self.weights)
        return float(np.mean(sums / np.bincount(self.truth, self.weights)))


class NumberProbe(Probe):
    """`truth` holds numbers, and none is missing."""

    metric = "r"
    margin = 0.3

    @property
    def chance(self) -> float:
        return 0.0

    def standard_error(self, units: Indices) -> float:
        return float(len(np.unique(units)) ** -0.5)

    def score_numbers(self, values: Doubles) -> float:
        """A straight line predicts the target."""
        predictions = np.empty(len(values))
        is_known = ~np.isnan(values)
        for held in self.held_out:
            predictions[held] = self._mean(~held)
            fit = is_known & ~held
            if len(np.unique(values[fit])) > 1:
                centred = values - values[fit].mean()
                slope = centred[fit] @ self.truth[fit] / (centred[fit] @ centred[fit])
                scored = is_known & held
                predictions[scored] = self._mean(fit) + slope * centred[scored]
        return self._correlation(predictions)

    def score_categories(self, codes: Indices) -> float:
        """The mean of its category predicts the target."""
        predictions = np.empty(len(codes))
        for held in self.held_out:
            sizes = np.bincount(codes[~held], minlength=codes.max() + 1)
            sums = np.bincount(codes[~held], self.truth[~held], minlength=len(sizes))
            means = np.where(sizes > 0, sums / np.maximum(sizes, 1), self._mean(~held))
            predictions[held] = means[codes[held]]
        return self._correlation(predictions)

    def _mean(self, rows: Mask) -> float:
        return float(self.truth[rows].mean()) if rows.any() else 0.0

    def _correlation(self, predictions: Doubles) -> float:
        """A property that tells nothing scores below zero on held-out rows; that is shown as 0."""
        covariance = np.cov(predictions, self.truth, aweights=self.weights)
        if covariance[0, 1] <= 0:
            return 0.0
        return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))
