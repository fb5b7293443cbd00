"""Regression: each example has a number, or one for each of several targets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from eartune.data_io.corpus import Floats
from eartune.models import scores
from eartune.models.tasks.columns import ColumnTask, known_columns, mean_over_targets
from eartune.models.tasks.task import Calibration, Metric, OutOfFold, Targets
from eartune.models.tasks.thresholds import Requirement

INTERVAL_QUANTILES = (0.05, 0.95)
ANSWER_PARTS = ("value", "low", "high")
# A model that predicts nothing is shrunk this far towards the mean, and is never turned over.
LEAST_CORRELATION = 0.01


@dataclass(frozen=True)
class Regression(ColumnTask):
    """Targets and predictions are values in the targets' own units.

    >>> task = Regression(("fluency",), errors=((-1.0, 0.5),))
    >>> task.answers(np.array([[7.0]], np.float32))
       value  low  high
    0    7.0  6.0   7.5
    """

    kind = "regression"
    metrics: ClassVar = {
        "ccc": Metric("CCC", mean_over_targets(scores.ccc)),
        "pearson": Metric("Pearson r", mean_over_targets(scores.pearson)),
        "spearman": Metric("Spearman rho", mean_over_targets(scores.spearman)),
        "mae": Metric("MAE", mean_over_targets(scores.mae), higher_is_better=False),
        "rmse": Metric("RMSE", mean_over_targets(scores.rmse), higher_is_better=False),
    }
    activation = "identity"
    # The mean and the spread of fewer people would say more about them than about the model.
    least_speakers_to_calibrate = 8

    errors: tuple[tuple[float, float], ...] = ()
    """For each target, what is added to a prediction to give the ends of its 90% interval."""
    means: tuple[float, ...] = ()
    """Each target's mean over the training examples, which is the baseline's prediction."""

    def scaling(self, targets: Targets) -> Floats:
        table = pd.DataFrame(targets, dtype=float)
        centres = table.mean().fillna(0)
        spreads = table.std(ddof=0).fillna(1).replace(0, 1)
        return np.array([centres, spreads], np.float32)

    def activate(self, logits: npt.NDArray[np.floating]) -> Floats:
        return logits.astype(np.float32)

    @staticmethod
    def loss(weighted_ideal: Any, weights: Any, logits: Any, ops: Any) -> Any:
        ideal = weighted_ideal / ops.maximum(weights, 1e-12)
        return ops.mean(weights * ops.square(logits - ideal), axis=1)

    def fit_calibration(
        self, predictions: Floats, targets: Targets, metric: str = ""
    ) -> Calibration:
        """For each target, the straight line from predictions to values that suits the metric.

        CCC is highest when predictions spread as widely as the truth. For the other metrics, it
        is the least-squares line, which spreads them less.
        """
        lines = []
        for truth, predicted in known_columns(targets.astype(float), predictions.astype(float)):
            if len(truth) < 2 or not np.ptp(truth) or not np.ptp(predicted):
                lines.append((1.0, 0.0))
                continue
            slope = truth.std() / predicted.std()
            if metric != "ccc":
                slope *= max(scores.pearson(truth, predicted), LEAST_CORRELATION)
            lines.append((slope, truth.mean() - slope * predicted.mean()))
        return np.array(lines, np.float32).T.copy()

    def calibrate(self, predictions: Floats, calibration: Calibration) -> Floats:
        slopes, intercepts = np.asarray(calibration)
        return predictions * slopes + intercepts

    def fitted(
        self, dev: OutOfFold, trained: Targets, requirement: Requirement | None = None
    ) -> Self:
        targets = self.pool_targets(dev.targets, dev.units)
        predictions = self.pool(dev.predictions, dev.units)
        centres, spreads = self.scaling(trained)
        errors = []
        for (truth, predicted), spread in zip(
            known_columns(targets, predictions), spreads, strict=True
        ):
            # Where no dev example has this target, nothing is known beyond its spread.
            residuals = truth - predicted if len(truth) else np.array([-2, 2]) * spread
            # With Weibull's positions, a new error falls between them nine times in ten.
            low, high = np.quantile(residuals, INTERVAL_QUANTILES, method="weibull")
            errors.append((min(float(low), 0.0), max(float(high), 0.0)))
        return replace(self, errors=tuple(errors), means=tuple(centres.tolist()))

    def interval(self, predictions: Floats) -> tuple[Floats, Floats]:
        """The low and the high end of each prediction's 90% interval. NaN before `fitted`."""
        errors = self.errors or [(np.nan, np.nan)] * len(self.names)
        below, above = np.array(errors, np.float32).T
        return predictions + below, predictions + above

    def decide(self, predictions: Floats) -> Targets:
        return predictions

    @property
    def columns(self) -> dict[str, type]:
        if len(self.names) == 1:
            return dict.fromkeys(ANSWER_PARTS, float)
        return {f"{name}_{part}": float for name in self.names for part in ANSWER_PARTS}

    def answers(self, predictions: Floats) -> pd.DataFrame:
        values = np.stack([predictions, *self.interval(predictions)], axis=2).astype(float)
        headers = list(self.columns)
        return pd.DataFrame(values.reshape(len(predictions), len(headers)), columns=headers)

    def nested(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        """With several targets, `value`, `low` and `high` each hold a number for every name."""
        if len(self.names) == 1:
            return {part: answer[part] for part in ANSWER_PARTS}
        return {
            part: {name: answer[f"{name}_{part}"] for name in self.names} for part in ANSWER_PARTS
        }
