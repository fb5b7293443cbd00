"""Classification: each example belongs to one of two or more classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from eartune.data_io.corpora.labels import align_classes
from eartune.data_io.corpus import Corpus, Floats
from eartune.models.scores import score
from eartune.models.tasks.task import Metric, Targets, Task

TINY = np.finfo(np.float32).tiny
TEMPERATURES = (0.01, 100.0)
# A table of answers has these columns already, so a class of such a name needs another header.
RESERVED_HEADERS = (
    "file",
    "start",
    "end",
    "channel",
    "dialogue",
    "overlapper",
    "overlappee",
    "label",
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
        "uar": Metric("UAR", partial(score, "uar")),
        "macro_f1": Metric("macro-F1", partial(score, "macro_f1")),
    }

    names: tuple[str, ...]

    @classmethod
    def from_corpora(
        cls, corpora: Sequence[Corpus], names: Sequence[str] | None = None
    ) -> tuple[Self, list[Corpus]]:
        aligned = align_classes(corpora, names)
        return cls(tuple(aligned[0].classes)), aligned

    def targets(self, corpus: Corpus) -> Targets:
        return pd.Index(self.names).get_indexer(corpus.examples["label"])

    def strata(self, corpus: Corpus) -> pd.Series:
        return corpus.examples["label"]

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

    def fit_calibration(self, predictions: Floats, targets: Targets) -> float:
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

    def calibrate(self, predictions: Floats, calibration: float) -> Floats:
        return softmax(_logarithms(predictions) / calibration)

    @property
    def columns(self) -> dict[str, type]:
        headers = [f"p({name})" if name in RESERVED_HEADERS else name for name in self.names]
        return {"label": str} | dict.fromkeys(headers, float)

    def answers(self, predictions: Floats) -> pd.DataFrame:
        label_header, *class_headers = self.columns
        table = pd.DataFrame(predictions.astype(float), columns=class_headers)
        table.insert(0, label_header, np.array(self.names)[predictions.argmax(1)])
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
