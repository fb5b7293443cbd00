"""Multi-label classification: each example has any number of the labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from eartune.data_io.corpus import Floats, Indices
from eartune.models import scores
from eartune.models.tasks.columns import ColumnTask, known_columns, mean_over_targets
from eartune.models.tasks.task import (
    Calibration,
    Metric,
    OutOfFold,
    Targets,
    probability_headers,
)
from eartune.models.tasks.thresholds import Requirement, best_f1_threshold

SEPARATOR = ";"
LEAST_PROBABILITY = 1e-6
"""Calibration treats a probability as at least this far from zero and from one."""
SLOPES = (0.01, 100.0)


def _f1(truth: Floats, guesses: Floats) -> float:
    if not truth.any():
        return np.nan
    return float(scores.precision_recall_f1(_confusion(truth, guesses))[2][1])


def _uar(truth: Floats, guesses: Floats) -> float:
    return scores.uar(_confusion(truth, guesses)) if truth.any() else np.nan


def _auc(truth: Floats, probabilities: Floats) -> float:
    return scores.auc(truth > 0, probabilities)


def _confusion(truth: Floats, guesses: Floats) -> Indices:
    return scores.confusion(truth.astype(np.intp), guesses.astype(np.intp), 2)


@dataclass(frozen=True)
class Multilabel(ColumnTask):
    """Targets are 0 or 1 for each label, and predictions are each label's probability.

    >>> task = Multilabel(("cough", "laugh", "sigh"), thresholds=(0.2, 0.5, 0.5))
    >>> task.answers(np.array([[0.25, 0.25, 0.75]], np.float32))
            label  cough  laugh  sigh
    0  cough;sigh   0.25   0.25  0.75
    """

    kind = "multilabel"
    metrics: ClassVar = {
        "macro_f1": Metric("macro-F1", mean_over_targets(_f1), reads_decisions=True),
        "uar": Metric("UAR", mean_over_targets(_uar), reads_decisions=True),
        "auc": Metric("AUC", mean_over_targets(_auc)),
    }
    activation = "sigmoid"

    thresholds: tuple[float, ...] = ()
    """For each label, the probability from which an example is given it."""

    def ideal_logits(self, ideal: Floats) -> Floats:
        return 2 * ideal - 1

    def activate(self, logits: npt.NDArray[np.floating]) -> Floats:
        return _sigmoid(logits)

    @staticmethod
    def loss(weighted_ideal: Any, weights: Any, logits: Any, ops: Any) -> Any:
        return ops.sum(weights * ops.softplus(logits) - weighted_ideal * logits, axis=1)

    def fit_calibration(
        self, predictions: Floats, targets: Targets, metric: str = ""
    ) -> Calibration:
        """For each label, the slope and the intercept of Platt's method."""
        lines = [_platt(*column) for column in known_columns(targets, _logits(predictions))]
        return np.array(lines, np.float32).T.copy()

    def calibrate(self, predictions: Floats, calibration: Calibration) -> Floats:
        slopes, intercepts = np.asarray(calibration)
        return _sigmoid(_logits(predictions) * slopes + intercepts)

    def fitted(
        self, dev: OutOfFold, trained: Targets, requirement: Requirement | None = None
    ) -> Self:
        targets = self.pool_targets(dev.targets, dev.units)
        thresholds = [
            requirement.threshold(truth > 0, probabilities)
            if requirement
            else best_f1_threshold(truth, probabilities)
            for truth, probabilities in known_columns(
                targets, self.pool(dev.predictions, dev.units)
            )
        ]
        return replace(self, thresholds=tuple(thresholds))

    def pool_targets(self, targets: Targets, units: Indices | None) -> Targets:
        """A decision has each label that any of its clips has."""
        return np.ceil(super().pool_targets(targets, units))

    def decide(self, predictions: Floats) -> Targets:
        """Before `fitted`, the thresholds are those that the probabilities themselves expect to
        give the best F1. Trials are thus scored without a threshold that has seen the answers."""
        thresholds = self.thresholds or [best_f1_threshold(row, row) for row in predictions.T]
        return (predictions >= np.array(thresholds)).astype(np.float32)

    @property
    def columns(self) -> dict[str, type]:
        return {"label": str} | dict.fromkeys(probability_headers(self.names), float)

    def answers(self, predictions: Floats) -> pd.DataFrame:
        names = np.array(self.names)
        labels = [SEPARATOR.join(names[given > 0]) for given in self.decide(predictions)]
        table = pd.DataFrame(predictions.astype(float), columns=probability_headers(self.names))
        table.insert(0, "label", pd.Series(labels, dtype="str"))
        return table

    def nested(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        label, *probabilities = (answer[header] for header in self.columns)
        labels = None
        if isinstance(label, str):
            padded = SEPARATOR + label + SEPARATOR
            labels = [name for name in self.names if SEPARATOR + name + SEPARATOR in padded]
        by_name = dict(zip(self.names, probabilities, strict=True))
        return {"label": label, "labels": labels, "probabilities": by_name}


def _sigmoid(logits: npt.NDArray[np.floating]) -> Floats:
    """SciPy has this too, but importing it would slow `predict`."""
    return np.exp(-np.logaddexp(0, -logits)).astype(np.float32)


def _logits(probabilities: Floats) -> npt.NDArray[np.float64]:
    clipped = probabilities.astype(np.float64).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def _platt(truth: Floats, logits: npt.NDArray[np.float64]) -> tuple[float, float]:
    from scipy.optimize import minimize
    from scipy.special import expit

    positives = np.count_nonzero(truth)
    negatives = len(truth) - positives
    if not positives or not negatives:
        return 1.0, 0.0
    # The targets allow for one more error on each side, so that none asks for certainty.
    soft_targets = np.where(truth > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss_and_gradient(line: Any) -> tuple[float, Any]:
        calibrated = line[0] * logits + line[1]
        errors = expit(calibrated) - soft_targets
        loss = np.logaddexp(0, calibrated) - soft_targets * calibrated
        return loss.sum(), np.array([errors @ logits, errors.sum()])

    best = minimize(loss_and_gradient, [1.0, 0.0], jac=True, bounds=[SLOPES, (None, None)])
    return float(best.x[0]), float(best.x[1])
