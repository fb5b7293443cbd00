"""The evaluation of a model that gives each example any number of its labels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.models.evaluation import influence
from eartune.models.evaluation.classes import support_notes
from eartune.models.evaluation.intervals import Design, Doubles, Estimate, Hits, Interval
from eartune.models.evaluation.results import Evaluation, defined, score_properties
from eartune.models.tasks.multilabel import Multilabel


class MultilabelEvaluation(Evaluation):
    """Each score is the mean of the labels' scores, with each label judged as a yes or no."""

    tasks: Sequence[Multilabel]

    macro_f1, macro_f1_ci = score_properties("macro_f1")
    uar, uar_ci = score_properties("uar")
    auc, auc_ci = score_properties("auc")

    @property
    def task(self) -> Multilabel:
        return self.tasks[0]

    @cached_property
    def guesses(self) -> Hits:
        """Whether each decision was given each label, by the stored thresholds."""
        return self._by_each_fold(Multilabel.decide) > 0

    @cached_property
    def scores(self) -> dict[str, float]:
        estimates = {metric: self._estimate(metric) for metric in self.task.metrics}
        return {
            metric: math.nan if estimate is None else float(estimate.value)
            for metric, estimate in estimates.items()
        }

    @property
    def classes(self) -> dict[str, dict[str, Any]]:
        """Each label's precision, recall, F1, AUC, support and threshold. None is undefined."""
        classes = {}
        for column, label in enumerate(self.task.names):
            truth = self.truth[:, column]
            is_guessed = self.guesses[:, column] & ~np.isnan(truth)
            support = int(np.count_nonzero(truth > 0))
            found = int(np.count_nonzero(is_guessed & (truth > 0)))
            classes[label] = {
                "precision": found / max(int(np.count_nonzero(is_guessed)), 1),
                "recall": found / support if support else None,
                "f1": self._label_score("macro_f1", column),
                "auc": self._label_score("auc", column),
                "support": support,
                "threshold": self.task.thresholds[column] if self._has_thresholds else None,
            }
        return classes

    @property
    def _has_thresholds(self) -> bool:
        """In a cross-validation, each fold has other thresholds."""
        return bool(self.task.thresholds) and len(set(self.tasks)) == 1

    def _interval(self, metric: str) -> Interval | None:
        estimate = self._estimate(metric)
        if estimate is None or not self._allows_interval:
            return None
        return self._design.interval(estimate)

    def difference_interval(self, other: Self, metric: str) -> Interval | None:
        ours = self._estimate(metric)
        theirs = other._estimate(metric)
        if ours is None or theirs is None or not self._allows_interval:
            return None
        return self._design.interval(ours - theirs)

    @property
    def why_no_interval(self) -> str | None:
        if math.isnan(self.score):
            return "no label that only some examples have"
        if self._allows_interval:
            return None
        if self.speakers == 1 or self.n == 1:
            return f"only one {self.corpus.unit}"
        return f"only one {self.corpus.unit} for half of the labels or more"

    @property
    def detail_notes(self) -> list[str]:
        return support_notes(self, np.count_nonzero(self.truth > 0, axis=0))

    def _details(self) -> dict[str, Any]:
        return {"classes": self.classes, "labels": list(self.task.names)}

    @cached_property
    def _design(self) -> Design:
        return Design(np.zeros(self.n, np.intp), self.groups)

    @cached_property
    def _allows_interval(self) -> bool:
        """As with classes, most labels need two speakers to show how much speakers differ."""
        speakers = np.array([len(np.unique(self.units[truth > 0])) for truth in self.truth.T])
        lone = np.count_nonzero(speakers == 1)
        return bool(lone < np.count_nonzero(speakers) / 2)

    def _label_score(self, metric: str, column: int) -> float | None:
        columns = [column]
        estimate = multilabel_estimate(
            metric, self.truth[:, columns], self.guesses[:, columns], self.pooled[:, columns]
        )
        return None if estimate is None else defined(float(estimate.value))

    def _estimate(self, metric: str) -> Estimate | None:
        return multilabel_estimate(metric, self.truth, self.guesses, self.pooled)


def multilabel_estimate(
    metric: str, truth: Floats, guesses: Hits, probabilities: Floats
) -> Estimate | None:
    """The mean score of the labels for which it is defined, or None if there is no such label.

    Labels lie along the last axis, and `truth` is NaN where it is unknown.
    """
    estimates = []
    for column in range(truth.shape[1]):
        rows = np.flatnonzero(~np.isnan(truth[:, column]))
        is_true = truth[rows, column] > 0
        is_guessed = guesses[..., rows, column]
        if not is_true.any() or (metric == "auc" and is_true.all()):
            continue
        if metric == "auc":
            estimate = influence.auc(is_true, probabilities[..., rows, column])
        elif metric == "uar":
            estimate = influence.uar(is_true.astype(np.intp), is_guessed.astype(np.intp))
            # A rare label's recall rests on a few examples, which this design does not set apart.
            estimate = replace(estimate, is_skewed=True)
        else:
            estimate = influence.label_f1(is_true, is_guessed)
        # The rarer a label, the more one error costs, and the less a faultless record proves.
        rarity = len(truth) / np.count_nonzero(is_true)
        estimates.append(
            replace(
                estimate,
                influence=_spread(estimate.influence, rows, len(truth), fill=0),
                outcomes=(_spread(estimate.outcomes[0], rows, len(truth), fill=1),),
                sensitivity=max(rarity / 2, 1),
            )
        )
    return influence.mean_estimate(estimates) if estimates else None


def _spread(values: Doubles, rows: Indices, count: int, *, fill: float) -> Doubles:
    """The values of some examples, in their places among all `count` of them."""
    spread = np.full((*values.shape[:-1], count), fill, float)
    spread[..., rows] = values
    return spread
