"""What a trial comes to: its scores, its curve and its trained models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from eartune.data_io.corpus import Floats
from eartune.models.member import Member
from eartune.models.pruning import Curve
from eartune.models.tasks.task import Task

State = Literal["complete", "pruned", "failed"]


@dataclass(frozen=True)
class Scores:
    """A model's scores on dev, by the study's metric.

    They owe nothing to picking the best of many epochs: each speaker is scored at the epoch that
    was best for the other speakers. A network and an SVM can therefore be compared by them.
    """

    dev: float
    """The objective: the target corpus's score or, without a target, the mean over corpora."""
    by_corpus: Mapping[str, float]
    best_epoch: float
    """The objective at the epoch that was kept. It is flattered by that choice."""
    higher_is_better: bool = True

    def merit(self, corpus: str | None = None) -> float:
        """The objective, or one corpus's score, negated if need be so that more is better."""
        score = self.dev if corpus is None else self.by_corpus[corpus]
        return score if self.higher_is_better else -score

    def named(self, metric: str) -> dict[str, float]:
        """The scores by the names under which they are logged.

        >>> Scores(0.7, {"a": 0.7}, best_epoch=0.8).named("uar")
        {'dev_uar': 0.7, 'fair_uar': 0.7, 'peak_uar': 0.8}
        """
        named = {f"dev_{metric}": self.dev, f"fair_{metric}": self.dev}
        named[f"peak_{metric}"] = self.best_epoch
        if len(self.by_corpus) > 1:
            named |= {f"dev_{metric}_{name}": score for name, score in self.by_corpus.items()}
        return named


class Trained(NamedTuple):
    """A trial's model for one corpus, with that corpus's normalisation."""

    members: Sequence[Member]
    predictions: Floats
    """For the corpus's dev examples, each from weights that were not fitted on it."""
    task: Task
    """With the thresholds or intervals that were fitted on those predictions."""


@dataclass(frozen=True)
class Outcome:
    """The result of running a trial. Only a complete one has scores and models."""

    state: State
    curve: Curve = ()
    seconds: float = 0
    reason: str = ""
    """Why it failed, or why it was stopped if that was not for its scores."""
    scores: Scores | None = None
    trained: Mapping[str, Trained] = field(default_factory=dict)
    """By corpus."""
    warning: str = ""
