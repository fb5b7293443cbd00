"""What a trial is given: features, labels and folds. Test examples are never part of it."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.extraction import Features
from eartune.features.sets import Frontend
from eartune.models.evaluation.scores import Metric
from eartune.models.tasks.task import Task


@dataclass(frozen=True)
class TrainingSet:
    """One corpus's share of a problem."""

    name: str
    features: Features
    labels: Indices
    groups: Indices
    """A number for each example's speaker; without speakers, a number of its own."""
    folds: Sequence[tuple[Indices, Indices]]
    """The examples that each fold trains on, and those that it is scored on."""

    @property
    def dev(self) -> Indices:
        """The scored examples, fold after fold."""
        return np.concatenate([dev for _, dev in self.folds])


@dataclass(frozen=True)
class SearchData:
    corpora: Sequence[TrainingSet]
    task: Task
    frontend: Frontend
    metric: Metric = "uar"
    target: str | None = None
    select: frozenset[str] | None = None
    """The names of the only features to use."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex, init=False)
    """By this a worker knows the problem again, and reuses its encoded folds."""

    def scores(self, truths: Sequence[Indices], guesses: Sequence[Floats]) -> dict[str, float]:
        return {
            corpus.name: self.task.score(self.metric, truth, probabilities)
            for corpus, truth, probabilities in zip(self.corpora, truths, guesses, strict=True)
            if len(truth)
        }

    def objective(self, truths: Sequence[Indices], guesses: Sequence[Floats]) -> float:
        """The target corpus's score, or else the mean of all."""
        scores = self.scores(truths, guesses)
        return scores.get(self.target or "", sum(scores.values()) / max(len(scores), 1))
