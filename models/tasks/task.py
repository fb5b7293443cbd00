"""All that depends on the kind of target, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from eartune.data_io.corpus import Corpus, Floats

Targets = npt.NDArray[Any]
"""What is true of each example, such as the number of its class."""


@dataclass(frozen=True)
class Metric:
    """One way to score predictions against their targets."""

    title: str
    """Its name as a paper would print it."""
    function: Callable[[Targets, Floats], float]
    higher_is_better: bool = True

    def merit(self, score: float) -> float:
        """The score, negated if need be so that more is always better."""
        return score if self.higher_is_better else -score


class Task(ABC):
    """A kind of target, together with what one study knows of it, such as its classes.

    Predictions are a matrix with a row for each example and a column for each of `names`.
    """

    kind: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]]
    """By their names in a study file. The first is the default."""

    names: tuple[str, ...]
    """What each of a model's outputs stands for."""

    @classmethod
    @abstractmethod
    def from_corpora(
        cls, corpora: Sequence[Corpus], names: Sequence[str] | None = None
    ) -> tuple[Self, list[Corpus]]:
        """Read the corpora's labels, and return the task with the corpora as it spells them."""

    @abstractmethod
    def targets(self, corpus: Corpus) -> Targets:
        """The target of each of the corpus's examples."""

    @abstractmethod
    def strata(self, corpus: Corpus) -> pd.Series:
        """A name for each example, such that parts and folds should hold each name evenly."""

    @abstractmethod
    def ideal_outputs(self, targets: Targets) -> Floats:
        """What a faultless model would predict. Mixup mixes these rows."""

    @abstractmethod
    def balancing_weights(self, targets: Targets) -> Floats:
        """A weight for each example, with a mean of one, that makes up for rare targets."""

    @abstractmethod
    def activate(self, logits: npt.NDArray[np.floating]) -> Floats:
        """The output layer: from a model's raw outputs to its predictions."""

    @staticmethod
    @abstractmethod
    def loss(weighted_ideal: Any, weights: Any, logits: Any, ops: Any) -> Any:
        """A network's weighted loss on each example, written in `ops`, which is `keras.ops`.

        Each row of `weighted_ideal` is an example's ideal outputs multiplied by its weight.
        """

    @abstractmethod
    def fit_calibration(self, predictions: Floats, targets: Targets) -> float:
        """The calibration that best explains targets on which the model was not fitted."""

    @abstractmethod
    def calibrate(self, predictions: Floats, calibration: float) -> Floats:
        """The predictions, with a calibration from `fit_calibration` applied."""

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

    def score(self, metric: str, targets: Targets, predictions: Floats) -> float:
        """The score of these predictions by the metric of this name."""
        return self.metrics[metric].function(targets, predictions)
