"""Fitting a trained model to a new setting, from examples that have no labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.extraction import Features
from eartune.features.sets import Frontend
from eartune.models.family import find_family
from eartune.models.member import Member, mean_predictions
from eartune.models.recipe import Recipe
from eartune.models.self_training import with_self_trained_head
from eartune.models.tasks.task import Task

# This many examples are added to the count of each answer, so that a lone one cannot dominate.
PRIOR_COUNT = 2
# A weight is applied by repeating its example, on average this many times.
REPEATS = 3
LOPSIDED = 0.4
THIRDS = (1 / 3, 2 / 3)
LEAST_PROBABILITY = 1e-6


class Variety(NamedTuple):
    """Two signs that nearly all of some examples have one target, which no weights make up for.

    Neither is certain: a new setting alone can make a model's answers lopsided, or flat.
    benchmarks/adaptation.py measures what the limits rest on.
    """

    spread: float
    """The `prediction_spread` after adapting, as a share of the model's usual one."""
    is_lopsided: bool
    """Whether the model gave most of them one answer before adapting."""

    @property
    def is_doubtful(self) -> bool:
        return self.is_lopsided or self.spread < 0.65

    @property
    def is_too_small(self) -> bool:
        return self.spread < (0.75 if self.is_lopsided else 0.55)


def adapted_members(
    members: Sequence[Member],
    unlabelled: Features,
    frontend: Frontend,
    task: Task,
    usual: Floats,
) -> list[Member]:
    """The members of a model, fitted to the setting of the `unlabelled` examples.

    Normalisation assumes that the examples have the training data's mix of targets. They are
    therefore weighted first, so that the model's answers for them have the mix of `usual`, which
    holds predictions or ideal outputs for training examples.
    """
    weights = mix_weights(task, mean_predictions(members, unlabelled, task), usual)
    balanced = unlabelled.take(_in_proportion(weights))
    normalised = normalised_members(members, balanced, frontend, task)
    return with_self_trained_head(normalised, unlabelled, task)


def normalised_members(
    members: Sequence[Member], unlabelled: Features, frontend: Frontend, task: Task
) -> list[Member]:
    """Plain normalisation by corpus: each member with the statistics of these examples."""
    normalised = []
    for member in members:
        params = Recipe(member.family, member.preprocessor.sets, member.params).completed().params
        preprocessor = member.preprocessor.normalised_on(unlabelled, frontend, params)
        family = find_family(member.family, task)
        weights = family.normalised_on(member.weights, preprocessor(unlabelled), params)
        normalised.append(replace(member, preprocessor=preprocessor, weights=weights))
    return normalised


def mix_weights(task: Task, predictions: Floats, usual: Floats) -> Floats:
    """A weight for each example, with which the answers occur about as often as in `usual`.

    A number counts as low, middle or high. With several targets or labels, their weights are
    averaged on a log scale.
    """
    log_weights = []
    for found, expected in zip(
        _strata(task, predictions, usual).T, _strata(task, usual, usual).T, strict=True
    ):
        count = max(found.max(), expected.max()) + 1
        wanted = np.bincount(expected, minlength=count) * len(found) / len(expected)
        ratios = (wanted + PRIOR_COUNT) / (np.bincount(found, minlength=count) + PRIOR_COUNT)
        log_weights.append(np.log(ratios)[found])
    return np.exp(np.mean(log_weights, axis=0), dtype=np.float32)


def is_lopsided(task: Task, predictions: Floats, usual: Floats) -> bool:
    """Whether one answer takes over most of the share that the others have in `usual`.

    With several targets or labels, that must hold for most of them.
    """
    found = _strata(task, predictions, usual)
    expected = _strata(task, usual, usual)
    by_answer = [
        (found != answer).mean(axis=0) < LOPSIDED * (expected != answer).mean(axis=0)
        for answer in np.unique(found)
    ]
    return bool(np.any(by_answer, axis=0).mean() > 0.5)


def prediction_spread(task: Task, predictions: Floats) -> float:
    """How widely the predictions differ from one another.

    No shift of the features changes this much, but it is small when all examples have one target.
    """
    values = predictions
    if task.activation != "identity":
        values = np.log(np.maximum(values, LEAST_PROBABILITY))
    if task.activation == "softmax":
        values = values - values.mean(axis=1, keepdims=True)
    return float(np.sqrt(values.var(axis=0).sum()))


def _strata(task: Task, predictions: Floats, usual: Floats) -> Indices:
    """A column of small whole numbers for each thing that the task answers."""
    if task.kind == "regression":
        low, high = np.nanquantile(usual, THIRDS, axis=0)
        return np.select([predictions > high, predictions > low], [2, 1], default=0)
    return task.decide(predictions).astype(np.intp).reshape(len(predictions), -1)


def _in_proportion(weights: Floats) -> Indices:
    """The examples' numbers, each repeated in proportion to its weight.

    >>> np.bincount(_in_proportion(np.array([1.0, 2.0]))).tolist()
    [2, 4]
    """
    count = REPEATS * len(weights)
    edges = np.cumsum(weights, dtype=float) / np.sum(weights, dtype=float)
    return np.searchsorted(edges, (np.arange(count) + 0.5) / count)
