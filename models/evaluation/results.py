"""Predictions beside the truth: an evaluation of one model, or a comparison of two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from eartune.data_io.checks.findings import FEW_EXAMPLES
from eartune.data_io.corpus import Corpus, Floats, Indices
from eartune.data_io.errors import InputError, suggestion
from eartune.models.evaluation import intervals, scores


@dataclass(frozen=True, repr=False)
class Evaluation:
    corpus: Corpus
    """The scored examples."""
    labels: Sequence[str]
    probabilities: Floats
    speaker_dependent: bool = False

    @cached_property
    def truth(self) -> Indices:
        return pd.Index(self.labels).get_indexer(self.corpus.examples["label"])

    @property
    def hits(self) -> intervals.Hits:
        return self.truth == self.probabilities.argmax(1)

    @property
    def groups(self) -> Indices | None:
        known = self.corpus.unit != "example"
        return pd.factorize(self.corpus.examples["group"])[0] if known else None

    @property
    def n(self) -> int:
        return len(self.corpus)

    @property
    def speakers(self) -> int | None:
        """How many speakers, or dialogues for overlaps."""
        return None if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def confusion(self) -> Indices:
        return scores.confusion(self.truth, self.probabilities.argmax(1), len(self.labels))

    @property
    def uar(self) -> float:
        return scores.uar(self.confusion)

    @property
    def macro_f1(self) -> float:
        return scores.macro_f1(self.confusion)

    @property
    def accuracy(self) -> float:
        return float(self.hits.mean())

    @property
    def uar_ci(self) -> intervals.Interval | None:
        return intervals.uar_interval(self.truth, self.hits, self.groups)

    @property
    def classes(self) -> dict[str, dict[str, Any]]:
        """Precision, recall, F1 and support; a class without examples has no recall or F1."""
        figures = zip(
            *scores.precision_recall_f1(self.confusion), self.confusion.sum(1), strict=True
        )
        return {
            label: {
                "precision": float(precision),
                "recall": float(recall) if support else None,
                "f1": float(f1) if support else None,
                "support": int(support),
            }
            for label, (precision, recall, f1, support) in zip(self.labels, figures, strict=True)
        }

    @property
    def notes(self) -> list[str]:
        """What a reader of these figures should know."""
        notes = []
        if self.corpus.unit == "example":
            notes.append("Speakers are unknown, so these figures may be speaker-dependent.")
        elif self.speaker_dependent:
            notes.append("These figures are speaker-dependent: training heard the same speakers.")
        for label, support in zip(self.labels, self.confusion.sum(1), strict=True):
            if not support:
                notes.append(f"{label} has no examples here and is left out of the means.")
            elif support < FEW_EXAMPLES:
                notes.append(f"{label} has only {support}: one clip moves UAR by several points.")
        return notes

    def take(self, rows: Indices) -> Self:
        return replace(self, corpus=self.corpus.take(rows), probabilities=self.probabilities[rows])

    def by(self, column: str) -> dict[str, Self]:
        """An evaluation for each speaker, or for each value of a column of the manifest."""
        columns = {name.casefold(): cells for name, cells in self.corpus.columns.items()}
        if self.corpus.unit != "example":
            columns[self.corpus.unit] = self.corpus.examples["group"]
        if (cells := columns.get(column.strip().casefold())) is None:
            raise InputError(
                f"{self.corpus.source} has no column {column}{suggestion(column, columns)}"
            )
        groups = cells.groupby(cells.str.casefold()).indices.values()
        return {min(cells.iloc[rows]): self.take(rows) for rows in groups}

    def to_dict(self) -> dict[str, Any]:
        keys = ("n", "speakers", "uar", "macro_f1", "accuracy", "uar_ci", "classes", "notes")
        return {key: getattr(self, key) for key in keys} | {
            "labels": list(self.labels),
            "confusion": self.confusion.tolist(),
            "speaker_dependent": self.speaker_dependent,
        }

    def __repr__(self) -> str:
        return f"Evaluation(n={self.n}, uar={self.uar:.3f}, macro_f1={self.macro_f1:.3f})"


@dataclass(frozen=True)
class Comparison:
    """Two evaluations of the same examples, in the same order."""

    first: Evaluation
    second: Evaluation

    @property
    def difference(self) -> float:
        """The first's UAR less the second's."""
        return self.first.uar - self.second.uar

    @property
    def difference_ci(self) -> intervals.Interval | None:
        first, second = self.first, self.second
        return intervals.difference_interval(first.truth, first.hits, second.hits, first.groups)

    @property
    def mcnemar_p(self) -> float:
        return intervals.mcnemar_p(self.first.hits, self.second.hits)

    @property
    def verdict(self) -> str:
        if self.difference_ci is None:
            return "One speaker cannot show which model is better."
        if np.prod(self.difference_ci) <= 0:
            return "These examples do not show that either model is better."
        return f"The {'first' if self.difference > 0 else 'second'} model is better."

    def to_dict(self) -> dict[str, Any]:
        keys = ("difference", "difference_ci", "mcnemar_p", "verdict")
        sides = {"first": self.first.to_dict(), "second": self.second.to_dict()}
        return {key: getattr(self, key) for key in keys} | sides
