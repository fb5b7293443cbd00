"""The evaluation of a model that gives each example one of several classes."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from eartune.data_io.checks.findings import FEW_EXAMPLES
from eartune.data_io.corpus import Floats, Indices
from eartune.models.evaluation import influence
from eartune.models.evaluation.curves import average_precision, equal_error_rate, threshold_curve
from eartune.models.evaluation.intervals import Design, Estimate, Hits, Interval
from eartune.models.evaluation.results import Evaluation, defined, score_properties
from eartune.models.scores import confusion, precision_recall_f1
from eartune.models.tasks.classification import Classification


class ClassEvaluation(Evaluation):
    """UAR, macro-F1 and accuracy, and for two classes the measures that clinicians use."""

    tasks: Sequence[Classification]

    uar, uar_ci = score_properties("uar")
    macro_f1, macro_f1_ci = score_properties("macro_f1")
    accuracy, accuracy_ci = score_properties("accuracy")
    auc, auc_ci = score_properties("auc")
    sensitivity, sensitivity_ci = score_properties("sensitivity")
    specificity, specificity_ci = score_properties("specificity")

    @property
    def task(self) -> Classification:
        return self.tasks[0]

    @property
    def labels(self) -> list[str]:
        """The model's classes, in the order of the columns of `probabilities`."""
        return list(self.task.names)

    @property
    def probabilities(self) -> Floats:
        """A row for each decision, and a column for each class."""
        return self.pooled

    @cached_property
    def guesses(self) -> Indices:
        """The number of each decision's predicted class."""
        return self._by_each_fold(Classification.decide)

    @property
    def hits(self) -> Hits:
        """Whether each decision was right."""
        return self.truth == self.guesses

    @cached_property
    def confusion(self) -> Indices:
        """Counts of decisions, with a row for each true class and a column for each predicted."""
        return confusion(self.truth, self.guesses, len(self.labels))

    @cached_property
    def scores(self) -> dict[str, float]:
        names = ["uar", "macro_f1", "accuracy"]
        if len(self.labels) == 2:
            names += ["auc", "sensitivity", "specificity"]
        elif self.metric == "auc":
            names.append("auc")
        estimates = {name: self._estimate(name) for name in names}
        return {
            name: math.nan if estimate is None else float(estimate.value)
            for name, estimate in estimates.items()
        }

    @property
    def positive(self) -> str | None:
        """Of two classes, the one whose recall is the sensitivity. None with more classes."""
        return self.labels[self.task.positive_class] if len(self.labels) == 2 else None

    @property
    def threshold(self) -> float | None:
        """The stored probability from which the answer is `positive`, if the model has one.

        It is None in a cross-validation too, where each fold has another.
        """
        return self.task.threshold if len(set(self.tasks)) == 1 else None

    @cached_property
    def curve(self) -> pd.DataFrame | None:
        """The points of the ROC and precision-recall curves, if both of two classes occur."""
        if self.positive is None or not self.confusion.sum(1).all():
            return None
        column = self.task.positive_class
        return threshold_curve(self.truth == column, self.pooled[:, column].astype(float))

    @property
    def eer(self) -> float:
        """The equal error rate. It is NaN where there is no `curve`."""
        return math.nan if self.curve is None else equal_error_rate(self.curve)

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve. It is NaN where there is no `curve`."""
        return math.nan if self.curve is None else average_precision(self.curve)

    def _interval(self, metric: str) -> Interval | None:
        estimate = self._estimate(metric)
        return None if estimate is None else self._design_of(metric).interval(estimate)

    def difference_interval(self, other: Self, metric: str) -> Interval | None:
        ours = self._estimate(metric)
        theirs = other._estimate(metric)
        if ours is None or theirs is None:
            return None
        return self._design_of(metric).interval(ours - theirs)

    @property
    def why_no_interval(self) -> str | None:
        if math.isnan(self.score):
            return "only one class"
        if self._design.allows_interval:
            return None
        unit = self.corpus.unit
        if self.speakers == 1 or self.n == 1:
            return f"only one {unit}"
        lone = self._design.lone_classes
        present = len(self._design.class_sizes)
        if lone == present:
            return f"only one {unit} in each class"
        return f"only one {unit} in {lone} of the {present} classes"

    @cached_property
    def _design(self) -> Design:
        return Design(self.truth, self.groups)

    def _design_of(self, metric: str) -> Design:
        if metric not in ("sensitivity", "specificity"):
            return self._design
        rows = self._side(metric)
        return Design(self.truth[rows], None if self.groups is None else self.groups[rows])

    def _side(self, metric: str) -> Hits:
        """The decisions over which the sensitivity, or else the specificity, is taken."""
        is_positive = self.truth == self.task.positive_class
        return is_positive if metric == "sensitivity" else ~is_positive

    def _estimate(self, metric: str) -> Estimate | None:
        """None where a class that the metric needs has no examples."""
        if metric in ("sensitivity", "specificity"):
            rows = self._side(metric)
            return influence.share(self.hits[rows]) if rows.any() else None
        if metric != "auc":
            return influence.ESTIMATORS[metric](self.truth, self.guesses)
        present = np.unique(self.truth).tolist()
        if len(present) < 2:
            return None
        if self.positive is not None:
            present = [self.task.positive_class]
        return influence.mean_estimate(
            [influence.auc(self.truth == column, self.pooled[:, column]) for column in present]
        )

    @property
    def classes(self) -> dict[str, dict[str, Any]]:
        """Precision, recall, F1 and support by class. One without examples has no recall or F1."""
        precision, recall, f1 = precision_recall_f1(self.confusion)
        support = self.confusion.sum(1)
        return {
            label: {
                "precision": float(precision[index]),
                "recall": float(recall[index]) if support[index] else None,
                "f1": float(f1[index]) if support[index] else None,
                "support": int(support[index]),
            }
            for index, label in enumerate(self.labels)
        }

    @property
    def detail_notes(self) -> list[str]:
        notes = support_notes(self, self.confusion.sum(1))
        if self.threshold is not None:
            notes.append(
                f"The answer is {self.positive} from a probability of {self.threshold:.3f} "
                "upwards. All scores but the AUC and the EER depend on that stored threshold."
            )
        return notes

    def _details(self) -> dict[str, Any]:
        details: dict[str, Any] = {}
        if self.positive is not None:
            details = {
                "positive": self.positive,
                "threshold": self.threshold,
                "eer": defined(self.eer),
                "average_precision": defined(self.average_precision),
            }
        return details | {
            "classes": self.classes,
            "labels": self.labels,
            "confusion": self.confusion.tolist(),
        }


def support_notes(result: Evaluation, supports: Indices) -> list[str]:
    """The notes on the classes or labels that have few examples, or none."""
    one = "decision" if result.pools_examples else "clip"
    notes = []
    for label, support in zip(result.task.names, supports, strict=True):
        if not support:
            notes.append(f"{label} has no examples here and is left out of the means.")
        elif support < FEW_EXAMPLES:
            notes.append(
                f"{label} has only {support}: one {one} moves {result.metric_title} by several "
                "points."
            )
    return notes
