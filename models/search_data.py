"""What a search's trials are given: features, labels and folds, and never a test example."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.extraction import Features
from eartune.features.sets import Frontend
from eartune.models.outcome import Scores
from eartune.models.tasks.task import Calibration, OutOfFold, Targets, Task
from eartune.models.tasks.thresholds import Requirement


@dataclass(frozen=True)
class TrainingSet:
    """One corpus's training and dev examples."""

    name: str
    features: Features
    labels: Targets
    groups: Indices
    """A number for each example's speaker. Without speakers, each example has its own."""
    folds: Sequence[tuple[Indices, Indices]]
    """The examples that each fold trains on, and those that it is scored on."""
    copies: Mapping[str, Sequence[Features]] = field(default_factory=dict)
    """For each value of the parameter `augment`, degraded copies of the examples to train on."""
    degraded: int = 0
    """How many examples, at the end, are degraded copies that are only scored."""
    units: Indices | None = None
    """With `decide_by`, a number for each example's decision."""
    soft_labels: Floats | None = None
    """Where raters disagree, the share of them that chose each class."""

    def units_of(self, rows: Indices) -> Indices | None:
        return None if self.units is None else self.units[rows]

    @property
    def originals(self) -> Indices:
        """The examples that are not degraded copies."""
        return np.arange(len(self.labels) - self.degraded)

    def also_scored_on(self, copy: Features) -> Self:
        """With each fold also scored on this copy of its dev examples."""
        count = len(self.labels)
        # A person's degraded clips make a decision of their own.
        units = None if self.units is None else np.concatenate([self.units, self.units + count])
        return replace(
            self,
            features=Features.concatenate([self.features, copy]),
            labels=np.concatenate([self.labels, self.labels]),
            groups=np.concatenate([self.groups, self.groups]),
            folds=[(train, np.concatenate([dev, dev + count])) for train, dev in self.folds],
            degraded=count,
            units=units,
        )

    def versions(self, kinds: str | None) -> list[Features]:
        """The examples' features, followed by those of their copies with these kinds."""
        return [self.features, *self.copies.get(kinds or "", ())]

    @property
    def dev(self) -> Indices:
        """The scored examples, fold after fold."""
        return np.concatenate([dev for _, dev in self.folds])

    @property
    def trained(self) -> Indices:
        """The examples that any fold trains on, each once."""
        return np.unique(np.concatenate([train for train, _ in self.folds]))


@dataclass(frozen=True)
class SearchData:
    """All corpora of a search, and how predictions for them are scored."""

    corpora: Sequence[TrainingSet]
    task: Task
    frontend: Frontend
    metric: str = "uar"
    target: str | None = None
    """The one corpus whose score is the objective."""
    select: frozenset[str] | None = None
    """The names of the only features to use."""
    threshold: Requirement | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex, init=False)
    """By this a worker recognises the data, and reuses the folds that it has prepared."""

    @property
    def fold_count(self) -> int:
        return len(self.corpora[0].folds)

    @property
    def dev(self) -> list[Indices]:
        """For each corpus, its scored examples."""
        return [corpus.dev for corpus in self.corpora]

    def scores(
        self, predictions: Sequence[Floats], scored: Sequence[Indices] | None = None
    ) -> Scores:
        """Score each corpus's predictions for its `scored` examples, by default all of `dev`.

        A corpus without examples here is left out.
        """
        by_corpus = {
            corpus.name: self.task.score(
                self.metric, corpus.labels[rows], predicted, corpus.units_of(rows)
            )
            for corpus, rows, predicted in zip(
                self.corpora, scored or self.dev, predictions, strict=True
            )
            if len(rows)
        }
        mean = sum(by_corpus.values()) / max(len(by_corpus), 1)
        objective = by_corpus.get(self.target or "", mean)
        higher_is_better = self.task.metrics[self.metric].higher_is_better
        return Scores(objective, by_corpus, objective, higher_is_better)

    def merit(self, predictions: Sequence[Floats], scored: Sequence[Indices]) -> float:
        """The objective of uncalibrated predictions, by which an epoch or a penalty is chosen.

        More is always better. A fault that calibration will mend does not count.
        """
        if self.task.calibration_changes_answers:
            predictions = [
                self.calibrated(predicted, self.calibration(corpus, predicted, rows))
                for corpus, predicted, rows in zip(self.corpora, predictions, scored, strict=True)
            ]
        return self.scores(predictions, scored).merit()

    def calibration(
        self, corpus: TrainingSet, predictions: Floats, rows: Indices
    ) -> Calibration | None:
        """The calibration that suits the predictions for these rows, if they are enough for one."""
        if len(np.unique(corpus.groups[rows])) < self.task.least_speakers_to_calibrate:
            return None
        # A task whose answers do not depend on it calibrates decisions later, in `Task.fitted`.
        units = corpus.units_of(rows) if self.task.calibration_changes_answers else None
        targets = self.task.pool_targets(corpus.labels[rows], units)
        return self.task.fit_calibration(self.task.pool(predictions, units), targets, self.metric)

    def calibrated(self, predictions: Floats, calibration: Calibration | None) -> Floats:
        return predictions if calibration is None else self.task.calibrate(predictions, calibration)

    def fitted_task(self, corpus: TrainingSet, predictions: Floats) -> Task:
        """The task with thresholds or intervals, from a model's predictions for `corpus.dev`.

        Degraded copies have no say in them.
        """
        is_original = np.isin(corpus.dev, corpus.originals)
        rows = corpus.dev[is_original]
        dev = OutOfFold(corpus.labels[rows], predictions[is_original], corpus.units_of(rows))
        trained = corpus.trained
        targets = self.task.pool_targets(corpus.labels[trained], corpus.units_of(trained))
        return self.task.fitted(dev, targets, self.threshold)

    def undivided(self) -> Self:
        """With one fold, which trains on every example. Its dev scores mean nothing."""
        corpora = [
            replace(corpus, folds=[(corpus.originals, corpus.folds[0][1])])
            for corpus in self.corpora
        ]
        return replace(self, corpora=corpora)
