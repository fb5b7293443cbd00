"""Classification: each example belongs to one of two or more classes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from eartune.data_io.corpora.labels import align_classes
from eartune.data_io.corpus import Corpus, Floats, Indices
from eartune.data_io.tables.spelling import respell
from eartune.models import scores
from eartune.models.tasks.decisions import first_of_each
from eartune.models.tasks.task import (
    Calibration,
    Metric,
    OutOfFold,
    Targets,
    Task,
    probability_headers,
)
from eartune.models.tasks.thresholds import Requirement

TINY = np.finfo(np.float32).tiny
TEMPERATURES = (0.01, 100.0)
# Names of the class that a test should not find, such as `control`, `no` or `non-depressed`.
NEGATIVE_CLASS = re.compile(
    r"(controls?|ctrl|hc|cn|td|healthy|normal|typical|neg|negative|absent|false|0|no|not|none)"
    r"([ _-].*)?|non.+",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Classification(Task):
    """Targets are class numbers, and predictions are class probabilities.

    >>> task = Classification(("end", "hold"))
    >>> task.answers(np.array([[0.25, 0.75]], np.float32))
      label  p(end)  hold
    0  hold    0.25  0.75
    """

    kind = "classification"
    metrics: ClassVar = {
        "uar": Metric("UAR", partial(scores.score, "uar"), reads_decisions=True),
        "macro_f1": Metric("macro-F1", partial(scores.score, "macro_f1"), reads_decisions=True),
        "auc": Metric("AUC", scores.class_auc),
    }
    activation = "softmax"
    calibration_changes_answers = False

    names: tuple[str, ...]
    positive: str | None = None
    """The class that the study names as the one to detect. `positive_class` fills in a default."""
    threshold: float | None = None
    """With two classes, the positive one is the answer from this probability upwards."""
    pooled_temperature: float | None = None
    """With `decide_by`, the calibration of the mean of a decision's clips."""

    @property
    def positive_class(self) -> int:
        """Of two classes, the number of the one that sensitivity and thresholds refer to.

        Unless the study names it, it is the second, or the first beside a name such as `control`.

        >>> Classification(("als", "control")).positive_class
        0
        """
        if self.positive in self.names:
            return self.names.index(self.positive)
        first, second = (NEGATIVE_CLASS.fullmatch(name) for name in self.names[:2])
        return 0 if second and not first else 1

    @classmethod
    def from_corpora(
        cls, corpora: Sequence[Corpus], names: Sequence[str] | None = None
    ) -> tuple[Self, list[Corpus]]:
        aligned = align_classes(corpora, names)
        return cls(tuple(aligned[0].classes)), aligned

    def targets(self, corpus: Corpus) -> Targets:
        """An unlabelled example has the number -1."""
        return pd.Index(self.names).get_indexer(corpus.examples["label"])

    def soft_targets(self, corpus: Corpus) -> Floats | None:
        """The share of the raters that chose each class, among those that chose any of them."""
        if not corpus.targets.shape[1]:
            return None
        spellings = respell(pd.Series(corpus.targets.columns, dtype="str"), self.names)
        is_class = spellings.to_numpy(str)[:, np.newaxis] == np.array(self.names)
        shares = corpus.targets.fillna(0).to_numpy(np.float32) @ is_class.astype(np.float32)
        is_unrated = ~shares.any(1)
        shares[is_unrated] = self.ideal_outputs(self.targets(corpus))[is_unrated]
        return shares / shares.sum(1, keepdims=True)

    def ideal_outputs(self, targets: Targets) -> Floats:
        return np.eye(len(self.names), dtype=np.float32)[targets]

    def balancing_weights(self, targets: Targets) -> Floats:
        counts = np.bincount(targets)
        class_weights = len(targets) / np.count_nonzero(counts) / np.maximum(counts, 1)
        return class_weights.astype(np.float32)[targets]

    def activate(self, logits: npt.NDArray[np.floating]) -> Floats:
        return softmax(logits)

    @staticmethod
    def loss(weighted_ideal: Any, weights: Any, logits: Any, ops: Any) -> Any:
        return -ops.sum(weighted_ideal * ops.log_softmax(logits), axis=1)

    def fit_calibration(self, predictions: Floats, targets: Targets, metric: str = "") -> float:
        """The temperature that makes the probabilities honest. It changes no predicted label."""
        from scipy.optimize import minimize_scalar
        from scipy.special import log_softmax

        # As in Platt's method, the targets allow for one more error. Otherwise a faultless dev
        # part would ask for certainty.
        doubt = 1 / (len(targets) + 2)
        is_true_class = self.ideal_outputs(targets) > 0
        soft_targets = np.where(is_true_class, 1 - doubt, doubt / (len(self.names) - 1))
        logs = _logarithms(predictions)

        def cross_entropy(log_temperature: float) -> float:
            return -(soft_targets * log_softmax(logs / np.exp(log_temperature), axis=1)).sum()

        best = minimize_scalar(cross_entropy, bounds=np.log(TEMPERATURES), method="bounded")
        return float(np.exp(best.x))

    def calibrate(self, predictions: Floats, calibration: Calibration) -> Floats:
        return softmax(_logarithms(predictions) / calibration)

    def fitted(
        self, dev: OutOfFold, trained: Targets, requirement: Requirement | None = None
    ) -> Self:
        task = replace(self, threshold=None, pooled_temperature=None)
        truth = task.pool_targets(dev.targets, dev.units)
        if dev.units is not None:
            # The mean of several clips is right more often than its probabilities say.
            temperature = task.fit_calibration(task.pool(dev.predictions, dev.units), truth)
            task = replace(task, pooled_temperature=temperature)
        if requirement is not None:
            positive = self.positive_class
            probabilities = task.pool(dev.predictions, dev.units)[:, positive]
            task = replace(task, threshold=requirement.threshold(truth == positive, probabilities))
        return task

    def pool(self, predictions: Floats, units: Indices | None) -> Floats:
        pooled = super().pool(predictions, units)
        if units is None or self.pooled_temperature is None:
            return pooled
        return self.calibrate(pooled, self.pooled_temperature)

    def pool_targets(self, targets: Targets, units: Indices | None) -> Targets:
        return targets if units is None else first_of_each(targets, units)

    def decide(self, predictions: Floats) -> Targets:
        if self.threshold is None:
            return predictions.argmax(1)
        positive = self.positive_class
        return np.where(predictions[:, positive] >= self.threshold, positive, 1 - positive)

    @property
    def columns(self) -> dict[str, type]:
        return {"label": str} | dict.fromkeys(probability_headers(self.names), float)

    def answers(self, predictions: Floats) -> pd.DataFrame:
        table = pd.DataFrame(predictions.astype(float), columns=probability_headers(self.names))
        table.insert(0, "label", np.array(self.names)[self.decide(predictions)])
        return table

    def nested(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        label, *probabilities = (answer[header] for header in self.columns)
        return {"label": label, "probabilities": dict(zip(self.names, probabilities, strict=True))}


def softmax(logits: npt.NDArray[np.floating]) -> Floats:
    """Each row as probabilities. SciPy has this too, but importing it would slow `predict`."""
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return (powers / powers.sum(1, keepdims=True)).astype(np.float32)


def _logarithms(probabilities: Floats) -> npt.NDArray[np.float64]:
    return np.log(np.maximum(probabilities, TINY), dtype=np.float64)
