"""All that depends on the kind of target, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from eartune.data_io.corpus import Corpus, Floats, Indices
from eartune.models.tasks.decisions import first_of_each, mean_of_each
from eartune.models.tasks.thresholds import Requirement

Targets = npt.NDArray[Any]
"""What is true of each example: the number of its class, or a row of values with NaN for those
that are missing."""
Calibration = float | Floats
"""A temperature, or a row of slopes above a row of intercepts."""

# A table of answers has these columns already, so an output of such a name needs another header.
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
class Metric:
    """One way to score predictions against their targets. `Task.score` applies it."""

    title: str
    """Its name as a paper would print it."""
    function: Callable[[Targets, Floats], float]
    higher_is_better: bool = True
    reads_decisions: bool = False
    """Whether it scores the answers, which depend on thresholds, and not the probabilities."""

    def merit(self, score: float) -> float:
        """The score, negated if need be so that more is always better."""
        return score if self.higher_is_better else -score


class OutOfFold(NamedTuple):
    """Calibrated predictions for clips that the model was not fitted on, beside their targets."""

    targets: Targets
    predictions: Floats
    units: Indices | None = None
    """With `decide_by`, a number for the decision that each clip belongs to."""


class Task(ABC):
    """A kind of target, together with what one study knows of it, such as its classes.

    Predictions are a matrix with a row for each example and a column for each of `names`. Every
    task is a frozen dataclass of plain values, which are stored with its models.
    """

    kind: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]]
    """By their names in a study file. The first is the default."""
    activation: ClassVar[Literal["softmax", "sigmoid", "identity"]]
    """The name of the function that `activate` applies."""
    calibration_changes_answers: ClassVar[bool] = True
    """If it does, trials are scored after a calibration that was fitted on other speakers."""
    least_speakers_to_calibrate: ClassVar[int] = 1

    names: tuple[str, ...]
    """What each of a model's outputs stands for."""

    # What is true.

    @classmethod
    @abstractmethod
    def from_corpora(
        cls, corpora: Sequence[Corpus], names: Sequence[str] | None = None
    ) -> tuple[Self, list[Corpus]]:
        """Read the corpora's labels, and return the task with the corpora as it spells them."""

    @abstractmethod
    def targets(self, corpus: Corpus) -> Targets:
        """The target of each of the corpus's examples."""

    def soft_targets(self, corpus: Corpus) -> Floats | None:
        """What to train on in place of the `ideal_outputs`, where raters disagree."""
        return None

    # Training.

    def scaling(self, targets: Targets) -> Floats | None:
        """A row of centres above a row of spreads, if models train on standardised targets."""
        return None

    @abstractmethod
    def ideal_outputs(self, targets: Targets) -> Floats:
        """What a faultless model would predict, or NaN where unknown. Mixup mixes these rows."""

    def ideal_logits(self, ideal: Floats) -> Floats:
        """What a least-squares model should fit, so that `activate` ranks as `ideal` does."""
        return ideal

    def balancing_weights(self, targets: Targets) -> Floats:
        """A weight for each example, with a mean of one, that makes up for rare targets."""
        return np.ones(len(targets), np.float32)

    def example_weights(self, targets: Targets, units: Indices | None, *, balance: bool) -> Floats:
        """A weight for each example, with a mean of one.

        Each of the decisions that `units` numbers weighs the same, however many clips it has.
        """
        if units is None:
            return self.balancing_weights(targets) if balance else np.ones(len(targets), np.float32)
        _, unit_of_clip, clips = np.unique(units, return_inverse=True, return_counts=True)
        unit_weights = self.example_weights(first_of_each(targets, units), None, balance=balance)
        weights = (unit_weights / clips)[unit_of_clip]
        return (weights / weights.mean()).astype(np.float32)

    @abstractmethod
    def activate(self, logits: npt.NDArray[np.floating]) -> Floats:
        """The output layer: from a model's raw outputs to its predictions."""

    @staticmethod
    @abstractmethod
    def loss(weighted_ideal: Any, weights: Any, logits: Any, ops: Any) -> Any:
        """A network's weighted loss on each example, written in `ops`, which is `keras.ops`.

        `weights` has a weight for each output of each example, which is zero where the target is
        missing. `weighted_ideal` holds the ideal outputs multiplied by those weights.
        """

    # What is fitted on predictions for unseen speakers.

    @abstractmethod
    def fit_calibration(
        self, predictions: Floats, targets: Targets, metric: str = ""
    ) -> Calibration:
        """The calibration that best explains targets on which the model was not fitted."""

    @abstractmethod
    def calibrate(self, predictions: Floats, calibration: Calibration) -> Floats:
        """The predictions, with a calibration from `fit_calibration` applied."""

    @abstractmethod
    def fitted(
        self, dev: OutOfFold, trained: Targets, requirement: Requirement | None = None
    ) -> Self:
        """The task with all that one model's answers need: thresholds, or intervals.

        Args:
            dev: The model's predictions for speakers that it was not fitted on.
            trained: The target of each decision that it was trained on.
            requirement: The study's `threshold`.
        """

    # Answers and scores.

    def pool(self, predictions: Floats, units: Indices | None) -> Floats:
        """One prediction for each decision, in the ascending order of `units`: its clips' mean.

        Without `units`, each clip is a decision.
        """
        return predictions if units is None else mean_of_each(predictions, units)

    def pool_targets(self, targets: Targets, units: Indices | None) -> Targets:
        """The target of each decision, in the order of `pool`."""
        return targets if units is None else mean_of_each(targets, units)

    @abstractmethod
    def decide(self, predictions: Floats) -> Targets:
        """The answers in the form of `targets`, with the task's thresholds applied."""

    @property
    @abstractmethod
    def columns(self) -> dict[str, type]:
        """The header and the type of each column that `answers` returns."""

    @abstractmethod
    def answers(self, predictions: Floats) -> pd.DataFrame:
        """The predictions as users see them, with a row for each example."""

    @abstractmethod
    def nested(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        """One row of `answers`, as JSON and TextGrids show it. The first key is the answer."""

    def score(
        self, metric: str, targets: Targets, predictions: Floats, units: Indices | None = None
    ) -> float:
        """The score by the metric of this name. With `units`, each decision counts once."""
        targets = self.pool_targets(targets, units)
        predictions = self.pool(predictions, units)
        chosen = self.metrics[metric]
        if chosen.reads_decisions:
            predictions = self.ideal_outputs(self.decide(predictions))
        return chosen.function(targets, predictions)


def probability_headers(names: Sequence[str]) -> list[str]:
    """The header of each class's or label's probability in a table of answers."""
    return [f"p({name})" if name in RESERVED_HEADERS else name for name in names]
