"""Predictions beside the truth: what the evaluations of every kind of target have in common."""

import html
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Corpus, Floats, Indices
from eartune.data_io.errors import InputError, suggestion
from eartune.models.evaluation.intervals import Interval
from eartune.models.evaluation.places import example_places
from eartune.models.evaluation.raters import beside_raters
from eartune.models.tasks.decisions import decision_units
from eartune.models.tasks.task import Targets, Task

CLEAN = "clean"


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(ABC):
    """One model's predictions for some examples, and the scores that follow from them.

    `eartune.evaluate` returns one. Its headline figure is `score`, with the 95% interval
    `score_ci`. Read `notes` before citing either. A score that is undefined on these examples is
    NaN, and None in `to_dict`.

    >>> result = evaluate("voices.addressee/1", dev=True)
    >>> 0 <= result.score <= 1
    True
    """

    corpus: Corpus
    """The scored examples."""
    predictions: Floats
    """A row for each example, and a column for each class or target."""
    tasks: Sequence[Task]
    """What the model predicts. A cross-validation has one for each fold, with its thresholds."""
    folds: Indices
    """Which of `tasks` belongs to each example."""
    metric: str
    """The name of the study's metric, which `score` and a `Comparison` use."""
    speaker_dependent: bool = False
    """Whether the model was trained or tuned on some of these speakers."""
    remarks: Sequence[str] = ()
    """Sentences about how the examples were chosen. They are part of `notes`."""
    warnings: Sequence[str | None] = ()
    """What `predict` would warn of for each example, if that is known."""
    conditions: Mapping[str, "Evaluation"] = field(default_factory=dict)
    """The evaluations of degraded copies of the same examples, if they were asked for."""

    @property
    def task(self) -> Task:
        """What the model predicts."""
        return self.tasks[0]

    @cached_property
    def _decision_units(self) -> Indices | None:
        return decision_units(self.corpus)

    @property
    def pools_examples(self) -> bool:
        """Whether a decision is made for each person or visit, as `decide_by` asks."""
        return self._decision_units is not None

    @property
    def decision_numbers(self) -> Indices:
        """For each example, the number of the decision that it is part of."""
        units = self._decision_units
        return np.arange(len(self.corpus)) if units is None else units

    @cached_property
    def first_examples(self) -> Indices:
        """The position of each decision's first example."""
        return np.unique(self.decision_numbers, return_index=True)[1]

    @cached_property
    def truth(self) -> Targets:
        """What is true of each decision, such as the number of its class."""
        return self.task.pool_targets(self.task.targets(self.corpus), self._decision_units)

    @cached_property
    def pooled(self) -> Floats:
        """The predictions with a row for each decision."""
        if self._decision_units is None:
            return self.predictions
        pooled = np.empty((self.n, self.predictions.shape[1]), np.float32)
        for number in np.unique(self.folds):
            units = self._decision_units[self.folds == number]
            predictions = self.predictions[self.folds == number]
            pooled[np.unique(units)] = self.tasks[number].pool(predictions, units)
        return pooled

    @cached_property
    def groups(self) -> Indices | None:
        """A number for each decision's speaker or dialogue, or None if these are unknown."""
        if self.corpus.unit == "example":
            return None
        return pd.factorize(self.corpus.examples["group"].iloc[self.first_examples])[0]

    @property
    def units(self) -> Indices:
        """What intervals take as independent: the `groups`, or else the decisions themselves."""
        return np.arange(self.n) if self.groups is None else self.groups

    @property
    def n(self) -> int:
        """How many decisions were scored. Without `decide_by`, each example is one."""
        return len(self.first_examples)

    @property
    def speakers(self) -> int | None:
        """How many speakers there are, or dialogues for overlaps. None if they are unknown."""
        return None if self.groups is None else int(self.groups.max()) + 1

    @property
    def noun(self) -> str:
        """What `n` counts: "example" or "decision"."""
        return "decision" if self.pools_examples else "example"

    @property
    @abstractmethod
    def scores(self) -> dict[str, float]:
        """Every score by its name, such as `uar` or `ccc`."""

    def interval(self, metric: str) -> Interval | None:
        """The lower and upper 95% limit of the score named `metric`, or None without any."""
        if metric not in self.scores:
            raise InputError(f"there is no score {metric} here{suggestion(metric, self.scores)}")
        return self._interval(metric)

    @abstractmethod
    def _interval(self, metric: str) -> Interval | None: ...

    @abstractmethod
    def difference_interval(self, other: Self, metric: str) -> Interval | None:
        """The 95% interval of this `metric` minus that of `other`, on the same examples."""

    @property
    @abstractmethod
    def why_no_interval(self) -> str | None:
        """Why `score` has no interval, such as "only one speaker". None if it has one."""

    @property
    @abstractmethod
    def detail_notes(self) -> list[str]:
        """The notes on single classes or targets."""

    @abstractmethod
    def _details(self) -> dict[str, Any]:
        """The keys of `to_dict` that only this kind of target has."""

    def title(self, metric: str) -> str:
        """The name `metric` of one of `scores`, as a paper would print it."""
        known = self.task.metrics.get(metric)
        return known.title if known else metric

    @property
    def metric_title(self) -> str:
        """The study's metric as a paper would print it, such as "UAR"."""
        return self.title(self.metric)

    @property
    def higher_is_better(self) -> bool:
        """False where the study's metric is an error."""
        return self.task.metrics[self.metric].higher_is_better

    @property
    def score(self) -> float:
        """The score by the study's metric."""
        return self.scores[self.metric]

    @property
    def score_ci(self) -> Interval | None:
        """The 95% interval of `score` for new speakers. If it is None, `why_no_interval` is set."""
        return self.interval(self.metric)

    @property
    def other_scores(self) -> dict[str, float]:
        """The scores that are shown beside `score`, by their titles."""
        scores = self.scores
        return {self.title(name): scores[name] for name in scores if name != self.metric}

    @property
    def notes(self) -> list[str]:
        """What a reader of these figures should know, as sentences."""
        return [*self.general_notes, *self.detail_notes]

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

    def take(self, rows: Indices) -> Self:
        """The evaluation of only the examples at the positions `rows`."""
        return replace(
            self,
            corpus=self.corpus.take(rows),
            predictions=self.predictions[rows],
            folds=self.folds[rows],
            warnings=[self.warnings[row] for row in rows] if self.warnings else (),
            conditions={name: result.take(rows) for name, result in self.conditions.items()},
        )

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

    @property
    def test_parts(self) -> dict[str, Self]:
        """An evaluation of each test part, such as Test1 and Test2, if there are several."""
        is_all_test = (self.corpus.examples["split"] == "test").all()
        parts = self.by("split") if is_all_test and "split" in self.corpus.columns else {}
        return parts if len(parts) > 1 else {}

    @cached_property
    def raters(self) -> pd.DataFrame:
        """The scores of `one_rater` and of the `model` against the other raters, clip by clip.

        The table is empty unless the corpus has `ratings`.
        """
        answers = _by_fold(self.tasks, self.folds, self.predictions, type(self.task).decide)
        if answers.ndim == 1:
            return beside_raters(self.corpus, pd.DataFrame(np.array(self.task.names)[answers]))
        return beside_raters(self.corpus, pd.DataFrame(answers, columns=list(self.task.names)))

    def condition_rows(self) -> list[dict[str, Any]]:
        """For the clean audio and each condition: the score, and its change from the clean one.

        `warned` counts the examples that `predict` would warn of. Without `conditions`, there are
        no rows.
        """
        if not self.conditions:
            return []
        rows = []
        for name, result in {CLEAN: self, **self.conditions}.items():
            change_ci = None if result is self else result.difference_interval(self, self.metric)
            row = {
                "condition": name,
                self.metric: defined(result.score),
                f"{self.metric}_ci": result.score_ci,
                "change": None if result is self else defined(result.score - self.score),
                "change_ci": change_ci,
                "warned": sum(warning is not None for warning in result.warnings),
            }
            rows.append(row)
        return rows

    def to_dict(self) -> dict[str, Any]:
        """The figures and notes, as `eartune evaluate --json` prints them."""
        figures: dict[str, Any] = {
            "kind": self.task.kind,
            "n": self.n,
            "examples": len(self.corpus),
            "speakers": self.speakers,
            "metric": self.metric,
            "score": defined(self.score),
            "score_ci": self.score_ci,
        }
        for name, score in self.scores.items():
            figures[name] = defined(score)
            figures[f"{name}_ci"] = self.interval(name)
        figures |= self._details()
        if self.corpus.ratings is not None:
            figures["raters"] = self.raters.to_dict("records")
        if self.conditions:
            figures["conditions"] = {row.pop("condition"): row for row in self.condition_rows()}
        return figures | {"notes": self.notes, "speaker_dependent": self.speaker_dependent}

    def to_row(self) -> dict[str, Any]:
        """The counts, the scores and their limits as one flat row, for a table of many results."""
        row: dict[str, Any] = {"n": self.n, "speakers": self.speakers}
        for name, score in self.scores.items():
            low, high = self.interval(name) or (math.nan, math.nan)
            row |= {name: score, f"{name}_low": low, f"{name}_high": high}
        return row

    def to_frame(self) -> pd.DataFrame:
        """A row for each `metric`, with its `score` and the 95% limits `low` and `high`."""
        rows = [
            (name, score, *(self.interval(name) or (math.nan, math.nan)))
            for name, score in self.scores.items()
        ]
        return pd.DataFrame(rows, columns=["metric", "score", "low", "high"])

    def prediction_table(self, fold: str | Indices | None = None) -> pd.DataFrame:
        """A row for each example: its place, speaker and truth, and then the model's answer.

        With `decide_by`, the columns that start with `decision_` hold the answer that was scored.
        A given `fold` becomes the column of that name.
        """
        table = example_places(self.corpus)
        if fold is not None:
            table["fold"] = fold
        table = table.join(self._truth_columns())
        answers = self._answers(self.predictions, self.folds)
        if self.pools_examples:
            decided = self._answers(self.pooled, self.folds[self.first_examples])
            decided = decided.iloc[self.decision_numbers].reset_index(drop=True)
            answers = pd.concat([answers, decided.add_prefix("decision_")], axis="columns")
        answers = answers.rename(columns={name: f"p({name})" for name in table})
        return pd.concat([table, answers], axis="columns")

    def _truth_columns(self) -> pd.DataFrame:
        return self.corpus.examples["label"].to_frame("truth")

    def _answers(self, predictions: Floats, folds: Indices) -> pd.DataFrame:
        tables = []
        for number in np.unique(folds):
            rows = np.flatnonzero(folds == number)
            tables.append(self.tasks[number].answers(predictions[rows]).set_axis(rows))
        return pd.concat(tables).sort_index()

    def _by_each_fold(self, function: Callable[[Any, Floats], np.ndarray]) -> np.ndarray:
        """Apply a function of a task and its predictions to each fold's decisions."""
        return _by_fold(self.tasks, self.folds[self.first_examples], self.pooled, function)

    @property
    def heading(self) -> str:
        """What was scored, as in "99 examples from 2 speakers of emodb"."""
        text = _counted(len(self.corpus), "example")
        if self.pools_examples:
            text = f"{_counted(self.n, 'decision')} on {text}"
        if self.speakers is not None:
            text += f" from {_counted(self.speakers, self.corpus.unit)}"
        return f"{text} of {self.corpus.name}"

    def __repr__(self) -> str:
        scores = ", ".join(f"{name}={score:.3f}" for name, score in self.scores.items())
        return f"Evaluation(n={self.n}, {scores})"

    def _repr_html_(self) -> str:
        frames = [self.to_frame()]
        if self.conditions:
            columns = ["condition", self.metric, "change", "warned"]
            frames.append(pd.DataFrame(self.condition_rows(), columns=columns))
        return notebook_html(self.heading, frames, self.notes)


def _by_fold(
    tasks: Sequence[Task],
    folds: Indices,
    predictions: Floats,
    function: Callable[[Any, Floats], np.ndarray],
) -> np.ndarray:
    """The function's result for each row of predictions, given the task of that row's fold."""
    parts = [function(tasks[number], predictions[folds == number]) for number in np.unique(folds)]
    places = np.argsort(np.argsort(folds, kind="stable"))
    return np.concatenate(parts)[places]


def score_properties(metric: str) -> tuple[Any, Any]:
    """The properties by which an evaluation gives one score, such as `uar`, and its `uar_ci`."""

    def score(result: Evaluation) -> float:
        return result.scores.get(metric, math.nan)

    def interval(result: Evaluation) -> Interval | None:
        return result.interval(metric) if metric in result.scores else None

    return (
        property(score, doc=f"The score `{metric}`, or NaN where it is undefined."),
        property(interval, doc=f"The 95% interval of `{metric}`, or None."),
    )


def defined(score: float) -> float | None:
    """The score as JSON can hold it, which is None in place of NaN."""
    return float(score) if math.isfinite(score) else None


def notebook_html(heading: str, frames: Sequence[pd.DataFrame], notes: Sequence[str]) -> str:
    """A heading, tables and notes as a notebook shows them. All text is escaped."""
    tables = (
        frame.to_html(index=False, na_rep="", float_format="{:.3f}".format) for frame in frames
    )
    paragraphs = (f"<p>{html.escape(note)}</p>" for note in notes)
    return "\n".join([f"<p><b>{html.escape(heading)}</b></p>", *tables, *paragraphs])


def _counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
