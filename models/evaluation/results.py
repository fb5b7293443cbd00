"""Predictions beside the truth: an evaluation of one model, or a comparison of two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from eartune.data_io.checks.findings import FEW_EXAMPLES
from eartune.data_io.corpus import Corpus, Floats, Indices
from eartune.data_io.errors import InputError, suggestion
from eartune.models import scores
from eartune.models.evaluation.influence import ESTIMATORS
from eartune.models.evaluation.intervals import Design, Estimate, Hits, Interval, mcnemar_p
from eartune.models.tasks.classification import Classification


@dataclass(frozen=True, repr=False)
class Evaluation:
    """One model's predictions for some examples, and the scores that follow from them.

    `eartune.evaluate` returns one. Its headline figure is `score`, with the 95% interval
    `score_ci`. Read `notes` before citing either.
    """

    corpus: Corpus
    """The scored examples."""
    labels: Sequence[str]
    """The model's classes, in the order of the columns of `probabilities`."""
    probabilities: Floats
    """A row for each example, and a column for each class."""
    speaker_dependent: bool = False
    """Whether the model was trained or tuned on some of these speakers."""
    metric: str = "uar"
    """The name of the study's metric, which `score` and a `Comparison` use."""
    remarks: Sequence[str] = ()
    """Sentences about how the examples were chosen. They are part of `notes`."""

    @property
    def task(self) -> Classification:
        """What the model predicts."""
        return Classification(tuple(self.labels))

    @cached_property
    def truth(self) -> Indices:
        """The number of each example's true class."""
        return self.task.targets(self.corpus)

    @cached_property
    def guesses(self) -> Indices:
        """The number of each example's predicted class."""
        return self.probabilities.argmax(1)

    @property
    def hits(self) -> Hits:
        """Whether each example was classified correctly."""
        return self.truth == self.guesses

    @cached_property
    def groups(self) -> Indices | None:
        """A number for each example's speaker or dialogue, or None if these are unknown."""
        if self.corpus.unit == "example":
            return None
        return pd.factorize(self.corpus.examples["group"])[0]

    @property
    def n(self) -> int:
        """How many examples were scored."""
        return len(self.corpus)

    @property
    def speakers(self) -> int | None:
        """How many speakers there are, or dialogues for overlaps. None if they are unknown."""
        return None if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def confusion(self) -> Indices:
        """Counts of examples, with a row for each true class and a column for each predicted."""
        return scores.confusion(self.truth, self.guesses, len(self.labels))

    @property
    def metric_title(self) -> str:
        """The study's metric as a paper would print it, such as "UAR"."""
        return self.task.metrics[self.metric].title

    @property
    def score(self) -> float:
        """The score by the study's metric."""
        return self.task.score(self.metric, self.truth, self.probabilities)

    @property
    def uar(self) -> float:
        """The unweighted average recall: the mean of the classes' recalls."""
        return scores.uar(self.confusion)

    @property
    def macro_f1(self) -> float:
        """The mean of the classes' F1 scores."""
        return scores.macro_f1(self.confusion)

    @property
    def accuracy(self) -> float:
        """The share of the examples that were classified correctly."""
        return float(self.hits.mean())

    @property
    def other_scores(self) -> dict[str, float]:
        """The scores that are shown beside `score`, by their titles."""
        others = {
            metric.title: metric.function(self.truth, self.probabilities)
            for name, metric in self.task.metrics.items()
            if name != self.metric
        }
        return others | {"accuracy": self.accuracy}

    @property
    def score_ci(self) -> Interval | None:
        """The 95% interval of `score` for new speakers. If it is None, `why_no_interval` is set."""
        return self.interval(self.metric)

    @property
    def uar_ci(self) -> Interval | None:
        """The 95% interval of `uar`."""
        return self.interval("uar")

    @property
    def macro_f1_ci(self) -> Interval | None:
        """The 95% interval of `macro_f1`."""
        return self.interval("macro_f1")

    def interval(self, metric: str) -> Interval | None:
        """The lower and upper 95% limit of the metric of this name, or None if there are none."""
        return self._design.interval(self._estimate(metric))

    @property
    def why_no_interval(self) -> str | None:
        """Why these examples give no interval, such as "only one speaker". None if they do."""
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

    def _estimate(self, metric: str) -> Estimate:
        return ESTIMATORS[metric](self.truth, self.guesses)

    @property
    def classes(self) -> dict[str, dict[str, Any]]:
        """Precision, recall, F1 and support by class. One without examples has no recall or F1."""
        precision, recall, f1 = scores.precision_recall_f1(self.confusion)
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
    def notes(self) -> list[str]:
        """What a reader of these figures should know, as sentences."""
        return [*self.general_notes, *self.class_notes]

    @property
    def general_notes(self) -> list[str]:
        """The notes that concern all the examples."""
        notes = []
        if self.corpus.unit == "example":
            notes.append("Speakers are unknown, so these figures may be speaker-dependent.")
        elif self.speaker_dependent:
            notes.append("These figures are speaker-dependent: training had the same speakers.")
        if self.why_no_interval:
            notes.append(
                f"There is no 95% interval: with {self.why_no_interval}, nothing shows how much "
                f"the score would differ for other {self.corpus.unit}s."
            )
        return [*notes, *self.remarks]

    @property
    def class_notes(self) -> list[str]:
        """The notes on classes that have few examples, or none."""
        notes = []
        for label, support in zip(self.labels, self.confusion.sum(1), strict=True):
            if not support:
                notes.append(f"{label} has no examples here and is left out of the means.")
            elif support < FEW_EXAMPLES:
                notes.append(
                    f"{label} has only {support}: one clip moves {self.metric_title} by several "
                    "points."
                )
        return notes

    def take(self, rows: Indices) -> Self:
        """The evaluation of only the examples at these positions."""
        return replace(self, corpus=self.corpus.take(rows), probabilities=self.probabilities[rows])

    def by(self, column: str) -> dict[str, Self]:
        """Split the evaluation into groups of examples.

        Args:
            column: "speaker", or the header of any column of the manifest, in any letter case.

        Returns:
            An evaluation for each value that the column has.
        """
        columns = {name.casefold(): cells for name, cells in self.corpus.columns.items()}
        if self.corpus.unit != "example":
            columns[self.corpus.unit] = self.corpus.examples["group"]
        cells = columns.get(column.strip().casefold())
        if cells is None:
            raise InputError(
                f"{self.corpus.source} has no column {column}{suggestion(column, columns)}"
            )
        groups = cells.groupby(cells.str.casefold()).indices.values()
        return {min(cells.iloc[rows]): self.take(rows) for rows in groups}

    def to_dict(self) -> dict[str, Any]:
        """The figures and notes, as `eartune evaluate --json` prints them."""
        return {
            "n": self.n,
            "speakers": self.speakers,
            "metric": self.metric,
            "score": self.score,
            "score_ci": self.score_ci,
            "uar": self.uar,
            "uar_ci": self.uar_ci,
            "macro_f1": self.macro_f1,
            "macro_f1_ci": self.macro_f1_ci,
            "accuracy": self.accuracy,
            "classes": self.classes,
            "notes": self.notes,
            "labels": list(self.labels),
            "confusion": self.confusion.tolist(),
            "speaker_dependent": self.speaker_dependent,
        }

    def __repr__(self) -> str:
        return f"Evaluation(n={self.n}, uar={self.uar:.3f}, macro_f1={self.macro_f1:.3f})"


@dataclass(frozen=True)
class Comparison:
    """Two models' evaluations of the same examples, in the same order.

    `eartune.compare` returns one. It judges both models by the metric of the first one's study.
    """

    first: Evaluation
    second: Evaluation

    @property
    def metric(self) -> str:
        """The name of the metric by which the models are judged."""
        return self.first.metric

    @property
    def metric_title(self) -> str:
        """That metric as a paper would print it."""
        return self.first.metric_title

    @property
    def difference(self) -> float:
        """The first model's score minus the second's."""
        return self.first.score - replace(self.second, metric=self.metric).score

    @property
    def difference_ci(self) -> Interval | None:
        """The 95% interval of `difference`, or None for the reason in `first.why_no_interval`."""
        difference = self.first._estimate(self.metric) - self.second._estimate(self.metric)
        return self.first._design.interval(difference)

    @property
    def mcnemar_p(self) -> float:
        """McNemar's exact p-value for equal accuracy. It takes the examples as independent."""
        return mcnemar_p(self.first.hits, self.second.hits)

    @property
    def verdict(self) -> str:
        """A sentence that says which model is better, if the interval shows that either is."""
        interval = self.difference_ci
        if interval is None:
            return f"With {self.first.why_no_interval}, nothing can show which model is better."
        low, high = interval
        if low > 0:
            return "The first model is better."
        if high < 0:
            return "The second model is better."
        return "These examples do not show that either model is better."

    @property
    def notes(self) -> list[str]:
        """What a reader should know about either evaluation, or about comparing them."""
        notes = list(dict.fromkeys([*self.first.notes, *self.second.notes]))
        if self.second.metric != self.metric:
            notes.append(
                f"The second model was chosen by {self.second.metric_title}, but both are judged "
                f"by the first one's metric, {self.metric_title}."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        """The figures and notes, as `eartune compare --json` prints them."""
        return {
            "metric": self.metric,
            "difference": self.difference,
            "difference_ci": self.difference_ci,
            "mcnemar_p": self.mcnemar_p,
            "verdict": self.verdict,
            "notes": self.notes,
            "first": self.first.to_dict(),
            "second": self.second.to_dict(),
        }
