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
from eartune.models.tasks.task import Targets, Task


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

    @property
    def originals(self) -> Indices:
        """The examples that are not degraded copies."""
        return np.arange(len(self.labels) - self.degraded)

    def also_scored_on(self, copy: Features) -> Self:
        """With each fold also scored on this copy of its dev examples."""
        count = len(self.labels)
        return replace(
            self,
            features=Features.concatenate([self.features, copy]),
            labels=np.concatenate([self.labels, self.labels]),
            groups=np.concatenate([self.groups, self.groups]),
            folds=[(train, np.concatenate([dev, dev + count])) for train, dev in self.folds],
            degraded=count,
        )

    def versions(self, kinds: str | None) -> list[Features]:
        """The examples' features, followed by those of their copies with these kinds."""
        return [self.features, *self.copies.get(kinds or "", ())]

    @property
    def dev(self) -> Indices:
        """The scored examples, fold after fold."""
        return np.concatenate([dev for _, dev in self.folds])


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
    token: str = field(default_factory=lambda: uuid.uuid4().hex, init=False)
    """By this a worker recognises the data, and reuses the folds that it has prepared."""

    @property
    def fold_count(self) -> int:
        return len(self.corpora[0].folds)

    @property
    def dev_labels(self) -> list[Targets]:
        """For each corpus, the labels of its scored examples."""
        return [corpus.labels[corpus.dev] for corpus in self.corpora]

    def scores(self, labels: Sequence[Targets], predictions: Sequence[Floats]) -> Scores:
        """Score each corpus's predictions. A corpus without examples here is left out."""
        by_corpus = {
            corpus.name: self.task.score(self.metric, truth, predicted)
            for corpus, truth, predicted in zip(self.corpora, labels, predictions, strict=True)
            if len(truth)
        }
        mean = sum(by_corpus.values()) / max(len(by_corpus), 1)
        objective = by_corpus.get(self.target or "", mean)
        higher_is_better = self.task.metrics[self.metric].higher_is_better
        return Scores(objective, by_corpus, objective, higher_is_better)

    def merit(self, labels: Sequence[Targets], predictions: Sequence[Floats]) -> float:
        """The objective of these predictions, such that more is always better."""
        return self.scores(labels, predictions).merit()

    def undivided(self) -> Self:
        """With one fold, which trains on every example. Its dev scores mean nothing."""
        corpora = [
            replace(corpus, folds=[(corpus.originals, corpus.folds[0][1])])
            for corpus in self.corpora
        ]
        return replace(self, corpora=corpora)
