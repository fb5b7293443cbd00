"""What a model family provides, and the families by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, ClassVar, NamedTuple

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.inputs import Inputs
from eartune.features.parameters import Domain, Parameter, Params
from eartune.features.plugins import find_class
from eartune.features.sets import Frontend, Kind
from eartune.models.scaling import unscaled
from eartune.models.tasks.task import Targets, Task

FAMILIES = {
    "ridge": "eartune.models.ridge:Ridge",
    "svm": "eartune.models.svm:Svm",
    "dnn": "eartune.models.networks.dnn:Dnn",
    "lstm": "eartune.models.networks.lstm:Lstm",
    "e2e": "eartune.models.networks.e2e:EndToEnd",
    "attention": "eartune.models.networks.attention:Attention",
    "finetune": "eartune.models.networks.finetune:Finetune",
    "text-cnn": "eartune.models.networks.text_cnn:TextCnn",
}

Weights = dict[str, Floats]
Predictor = Callable[[Inputs], Floats]
"""From examples to their predictions, such as class probabilities."""


@dataclass(frozen=True)
class TrainingData:
    """One fold, ready for a model to read. Each sequence has an entry for each corpus."""

    train: Sequence[Inputs]
    labels: Sequence[Targets]
    """Class numbers, or else rows with NaN for missing values. Regression's are standardised."""
    dev: Sequence[Inputs]
    task: Task
    score: Callable[[Sequence[Floats]], float]
    """The study's objective, given each corpus's dev predictions. More is always better."""
    memo: dict[str, Any] = field(default_factory=dict)
    """What one trial works out for the next on the same data, such as a Gram matrix."""
    frontend: Frontend | None = None
    """How the features were made, for a family that trains a part of their encoder."""
    units: Sequence[Indices | None] = ()
    """With `decide_by`, a number for each training example's decision."""
    soft_labels: Sequence[Floats | None] = ()
    """Where raters disagree, the share of them that chose each class."""
    scaling: Floats | None = None
    """By which `labels` were standardised, if they were."""

    @property
    def classes(self) -> int:
        """How many outputs the model needs."""
        return len(self.task.names)

    def unscaled(self, predictions: Sequence[Floats]) -> list[Floats]:
        """A family's predictions for each corpus, in the targets' own units."""
        return [unscaled(corpus, self.scaling) for corpus in predictions]

    def ideal_outputs(self) -> list[Floats]:
        """For each corpus, what a faultless model would predict. Missing values are NaN."""
        return [
            self.task.ideal_outputs(labels) if soft is None else soft
            for labels, soft in zip_longest(self.labels, self.soft_labels)
        ]

    def weights_of(self, corpus: int, rows: Indices, *, balance: bool) -> Floats:
        """The weights of these examples of one corpus, which may repeat. Their mean is one."""
        units = self.units[corpus] if self.units else None
        chosen_units = None if units is None else units[rows]
        return self.task.example_weights(self.labels[corpus][rows], chosen_units, balance=balance)

    def example_weights(self, *, balance: bool) -> Floats:
        """Each training example's weight. Every corpus counts the same, as in a network's step."""
        mean_size = sum(map(len, self.labels)) / len(self.labels)
        by_corpus = []
        for corpus, labels in enumerate(self.labels):
            weights = self.weights_of(corpus, np.arange(len(labels)), balance=balance)
            by_corpus.append(weights * (mean_size / len(labels)))
        return np.concatenate(by_corpus, dtype=np.float32)


class Epoch(NamedTuple):
    """What a family reports after each epoch, or after each other step that it chooses among."""

    work: float
    """Examples seen so far, in units of the training set: an epoch at k = 2 counts three."""
    score: float
    probabilities: Sequence[Floats]
    loss: float | None = None
    learning_rate: float | None = None


class Fit(NamedTuple):
    """The result of training on one fold."""

    weights: Weights
    probabilities: Sequence[Floats]
    """Each corpus's dev predictions under these weights."""
    warning: str = ""
    """Anything that the user should know, such as that the solver did not converge."""
    is_last_epoch: bool = False
    """Whether training keeps its last epoch whatever the dev scores, and so chooses nothing."""


class Diverged(ArithmeticError):
    """Training gave a loss that is not a number."""


class Family(ABC):
    """A kind of model: its parameters, how it is trained, and how it predicts.

    To write your own, set the three class variables and implement `fit` and `predictor`. For a
    network of Keras layers, subclass `NetworkFamily`, which does both.

    >>> class Chance(Family):
    ...     default_features = "egemaps"
    ...     reads = "vectors"
    ...     parameters = {}
    ...     def fit(self, data, params, seed, report):
    ...         predict = self.predictor({}, params, data.classes)
    ...         predictions = [predict(inputs) for inputs in data.dev]
    ...         report(Epoch(1, data.score(predictions), predictions))
    ...         return Fit({}, predictions)
    ...     def predictor(self, weights, params, classes):
    ...         return lambda inputs: np.full((len(inputs.lengths), classes), 1 / classes)
    >>> from eartune.features.inputs import Matrix
    >>> Chance().predictor({}, {}, 2)(Matrix(np.zeros((1, 88)))).tolist()
    [[0.5, 0.5]]
    """

    default_features: ClassVar[str]
    """The feature set that it trains on if the study names none."""
    reads: ClassVar[Kind]
    """The kind of feature set that it takes: `vectors`, `frames` or `tokens`."""
    parameters: ClassVar[Mapping[str, Parameter]]
    """What a study may set or search, each with its type and its default domain."""
    input_defaults: ClassVar[Mapping[str, Domain]] = {}
    """This family's defaults for parameters of the feature sets, where they differ."""

    task: Task
    """What is predicted. It is set before `fit` or `predictor` is called."""

    @abstractmethod
    def fit(
        self, data: TrainingData, params: Params, seed: int, report: Callable[[Epoch], None]
    ) -> Fit:
        """Train on one fold.

        Args:
            data: The fold's training and dev examples.
            params: A value for each of the family's `parameters`.
            seed: The source of all randomness, so that a trial can be repeated.
            report: To be called after each epoch. It raises an error to end a pruned trial.

        Returns:
            The weights to keep, and their predictions for dev.
        """

    @abstractmethod
    def predictor(self, weights: Weights, params: Params, classes: int) -> Predictor:
        """The function that predicts with the `weights` that `fit` found for these `params`.

        `classes` is the number of the model's outputs.
        """

    def normalised_on(self, weights: Weights, inputs: Inputs, params: Params) -> Weights:
        """The `weights` for the setting of these `inputs`, if the family keeps statistics in them.

        `params` are those that it was trained with.
        """
        return weights

    def can_read(self, sets: tuple[str, ...]) -> bool:
        """Whether it can train on these feature `sets`, which are of the kind that it `reads`."""
        return True

    def warm_up(self) -> None:  # noqa: B027
        """Import what `fit` needs, while a new worker has nothing else to do."""


class Solution(NamedTuple):
    """A closed-form model at one strength of regularisation."""

    weights: Weights
    """Fitted on all training examples."""
    without_each: Sequence[Weights]
    """Fitted without each of the given groups of examples."""


class ClosedFormFamily(Family):
    """A family that gets every strength of regularisation, and every fold, from one solution."""

    @abstractmethod
    def path(
        self, data: TrainingData, params: Params, left_out: Sequence[Indices]
    ) -> Iterator[Solution]:
        """The solutions from the strongest regularisation to the weakest.

        `left_out` numbers the training examples of all corpora, one corpus after another.
        """

    def fit(
        self, data: TrainingData, params: Params, seed: int, report: Callable[[Epoch], None]
    ) -> Fit:
        fits = []
        for step, solution in enumerate(self.path(data, params, left_out=()), 1):
            predict = self.predictor(solution.weights, params, data.classes)
            predictions = [predict(inputs) for inputs in data.dev]
            report(Epoch(step, data.score(predictions), predictions))
            fits.append(Fit(solution.weights, predictions))
        return max(fits, key=lambda fit: data.score(fit.probabilities))


def find_family(name: str, task: Task | None = None) -> Family:
    """The family of this name, or the user's own `module:Class`, ready to work on `task`."""
    family: Family = find_class(name, FAMILIES, Family, "model")()
    if task is not None:
        family.task = task
    return family
