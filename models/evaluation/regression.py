"""The evaluation of a model that predicts one or more numbers."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Indices
from eartune.models.evaluation import influence
from eartune.models.evaluation.intervals import Design, Doubles, Hits, Interval
from eartune.models.evaluation.jackknife import (
    LEAST_SPEAKERS,
    Jackknife,
    Replicates,
    mean_replicates,
)
from eartune.models.evaluation.results import Evaluation, defined, score_properties

BASELINE_METRICS = ("ccc", "mae", "rmse")
"""A constant has no correlation with anything."""


@dataclass(frozen=True)
class TargetResult:
    """The decisions for which one target's true value is known."""

    truth: Doubles
    values: Doubles
    low: Doubles
    high: Doubles
    """The limits of each value's 90% interval."""
    training_mean: Doubles
    speakers: Indices

    @property
    def n(self) -> int:
        """How many decisions there are."""
        return len(self.truth)

    def score(self, metric: str) -> float:
        """The score by the metric of this name, or NaN where it is undefined."""
        return float(self._jackknife.replicates(metric, self.truth, self.values).value)

    def interval(self, metric: str) -> Interval | None:
        """The 95% interval of that score, or None."""
        return self._jackknife.interval(self._jackknife.replicates(metric, self.truth, self.values))

    @property
    def baseline(self) -> dict[str, float]:
        """The scores of always predicting the mean of the training data."""
        baseline = {}
        for metric in BASELINE_METRICS:
            score = self._jackknife.replicates(metric, self.truth, self.training_mean).value
            # A constant's CCC is zero but for rounding errors, which would be shown as -0.000.
            baseline[metric] = 0.0 if abs(score) < 1e-12 else float(score)
        return baseline

    @property
    def is_inside(self) -> Hits:
        """Whether each true value lies in its prediction's 90% interval."""
        return (self.low <= self.truth) & (self.truth <= self.high)

    @property
    def coverage(self) -> float:
        """The share of the true values that lie in their prediction's 90% interval."""
        return float(self.is_inside.mean())

    @property
    def coverage_ci(self) -> Interval | None:
        """The 95% interval of `coverage`."""
        design = Design(np.zeros(self.n, np.intp), self.speakers)
        return design.interval(influence.share(self.is_inside))

    @cached_property
    def _jackknife(self) -> Jackknife:
        return Jackknife(self.speakers)


class RegressionEvaluation(Evaluation):
    """CCC, correlations and errors. With several targets, each score is the mean of theirs."""

    ccc, ccc_ci = score_properties("ccc")
    pearson, pearson_ci = score_properties("pearson")
    spearman, spearman_ci = score_properties("spearman")
    mae, mae_ci = score_properties("mae")
    rmse, rmse_ci = score_properties("rmse")

    @cached_property
    def targets(self) -> dict[str, TargetResult]:
        """The results for each target that has true values here."""
        lows = self._by_each_fold(lambda task, pooled: task.interval(pooled)[0])
        highs = self._by_each_fold(lambda task, pooled: task.interval(pooled)[1])
        means = self._by_each_fold(lambda task, pooled: np.broadcast_to(task.means, pooled.shape))
        matrices = np.array([self.truth, self.pooled, lows, highs, means], float)
        results = {}
        for column, name in enumerate(self.task.names):
            is_known = ~np.isnan(self.truth[:, column])
            if is_known.any():
                truth, values, low, high, mean = matrices[:, is_known, column]
                results[name] = TargetResult(truth, values, low, high, mean, self.units[is_known])
        return results

    @cached_property
    def scores(self) -> dict[str, float]:
        return {metric: float(self._replicates(metric).value) for metric in self.task.metrics}

    @property
    def baseline(self) -> dict[str, float]:
        """The scores of always predicting the mean of the training data."""
        baselines = pd.DataFrame(target.baseline for target in self.targets.values())
        return {metric: float(baselines[metric].mean()) for metric in BASELINE_METRICS}

    @property
    def coverage(self) -> float:
        """The share of the true values that lie in their prediction's 90% interval."""
        return float(np.mean([target.coverage for target in self.targets.values()]))

    def _interval(self, metric: str) -> Interval | None:
        if self._fewest_speakers < LEAST_SPEAKERS:
            return None
        return self._jackknife.interval(self._replicates(metric))

    def difference_interval(self, other: Self, metric: str) -> Interval | None:
        if self._fewest_speakers < LEAST_SPEAKERS:
            return None
        return self._jackknife.interval(self._replicates(metric) - other._replicates(metric))

    @property
    def why_no_interval(self) -> str | None:
        if self._fewest_speakers < LEAST_SPEAKERS:
            return f"fewer than {LEAST_SPEAKERS} {self.corpus.unit}s"
        return "values that hardly vary" if self.score_ci is None else None

    @property
    def detail_notes(self) -> list[str]:
        notes = [
            f"{name} has no true values here and is left out of the means."
            for name in self.task.names
            if name not in self.targets
        ]
        for name, target in self.targets.items():
            if target.score("rmse") >= target.baseline["rmse"]:
                notes.append(f"For {name}, the RMSE is no lower than that of the training mean.")
        return notes

    def to_row(self) -> dict[str, Any]:
        row = super().to_row()
        row |= {f"baseline_{metric}": score for metric, score in self.baseline.items()}
        row["coverage"] = self.coverage
        if len(self.task.names) > 1:
            for name, target in self.targets.items():
                row[f"{self.metric}_{name}"] = target.score(self.metric)
        return row

    def to_frame(self) -> pd.DataFrame:
        """A row for each `metric`, with its `score`, 95% limits and `baseline`.

        With several targets, the first column names the `target`, and their means come first.
        """
        means = super().to_frame()
        means["baseline"] = means["metric"].map(self.baseline)
        if len(self.task.names) == 1:
            return means
        rows = [("(mean)", *row) for row in means.itertuples(index=False)]
        for name, target in self.targets.items():
            baseline = target.baseline
            for metric in self.scores:
                limits = target.interval(metric) or (math.nan, math.nan)
                rows.append((name, metric, target.score(metric), *limits, baseline.get(metric)))
        return pd.DataFrame(rows, columns=["target", *means.columns])

    def _details(self) -> dict[str, Any]:
        targets = {name: self._target_details(target) for name, target in self.targets.items()}
        details: dict[str, Any] = {
            "baseline": {metric: defined(score) for metric, score in self.baseline.items()},
            "coverage": self.coverage,
        }
        if len(targets) == 1:
            details["coverage_ci"] = next(iter(targets.values()))["coverage_ci"]
        return details | {"targets": targets}

    def _target_details(self, target: TargetResult) -> dict[str, Any]:
        details: dict[str, Any] = {"n": target.n}
        for metric in self.scores:
            details[metric] = defined(target.score(metric))
            details[f"{metric}_ci"] = target.interval(metric)
        return details | {
            "baseline": {metric: defined(score) for metric, score in target.baseline.items()},
            "coverage": target.coverage,
            "coverage_ci": target.coverage_ci,
        }

    def _truth_columns(self) -> pd.DataFrame:
        names = self.task.names
        headers = [f"truth_{name}" for name in names] if len(names) > 1 else ["truth"]
        return pd.DataFrame(self.task.targets(self.corpus), columns=headers)

    @cached_property
    def _jackknife(self) -> Jackknife:
        return Jackknife(self.units)

    @cached_property
    def _fewest_speakers(self) -> int:
        return min(len(np.unique(target.speakers)) for target in self.targets.values())

    def _replicates(self, metric: str) -> Replicates:
        truth = self.truth.astype(float)
        pooled = self.pooled.astype(float)
        return mean_replicates(
            [
                self._jackknife.replicates(metric, truth[:, column], pooled[:, column])
                for column, name in enumerate(self.task.names)
                if name in self.targets
            ]
        )
