"""One trial, as it runs on a worker: train each fold, and score the pooled dev predictions."""

import errno
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, Self

import numpy as np
from cachetools import LRUCache

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import EartuneError
from eartune.features.preprocessing import Preprocessor, fit_preprocessors, preprocessing_parameters
from eartune.models.calibration import apply_temperature, fit_temperature
from eartune.models.family import Diverged, Epoch, TrainingData, find_family
from eartune.models.member import Member
from eartune.models.pruning import Point, Pruner
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData
from eartune.search.executors.local import WorkerLost
from eartune.search.study.space import Space

State = Literal["complete", "pruned", "failed"]
FAIR_PARTS = 5

_encoded = LRUCache[object, tuple[list[Preprocessor], TrainingData]](maxsize=10)


@dataclass(frozen=True)
class Outcome:
    """What a trial came to. Only a complete one has scores and members; mappings are by corpus."""

    state: State
    curve: Sequence[Point] = ()
    seconds: float = 0
    reason: str = ""
    dev: float = float("nan")
    fair: float = float("nan")
    """The dev score with each speaker's epoch chosen on the others, as families are compared."""
    scores: Mapping[str, float] = field(default_factory=dict)
    members: Mapping[str, Sequence[Member]] = field(default_factory=dict)
    """One for each fold, with that corpus's normalisation."""
    probabilities: Mapping[str, Floats] = field(default_factory=dict)
    """For the examples of `TrainingSet.dev`, each from the fold that did not train on it."""

    @classmethod
    def of_error(cls, error: BaseException) -> Self:
        """A trial's own fault fails it alone. A full disk or bad input would fail every trial, so
        those are raised to stop the search, and the trial is run again when it resumes."""
        own = isinstance(error, WorkerLost) or getattr(error, "errno", None) == errno.ENOMEM
        if isinstance(error, OSError | EartuneError) and not own:
            raise error
        return cls("failed", reason=f"{type(error).__name__}: {error}")

    def value(self, space: Space) -> float:
        """What trials are ranked by: `fair` where families compete, else `dev`."""
        return self.fair if len(space.features) > 1 else self.dev


class _Pruned(Exception):
    pass


def trial_seed(study_seed: int, number: int) -> int:
    return int(np.random.SeedSequence([study_seed, number]).generate_state(1)[0] >> 2)


def run_trial(
    problem: SearchData,
    recipe: Recipe,
    seed: int,
    pruner: Pruner | None = None,
    log: Path | None = None,
) -> Outcome:
    """Each epoch's `Point` is appended to `log` as it comes, for live curves."""
    started, curve = time.perf_counter(), list[Point]()
    family, pruner = find_family(recipe.model, problem.task), pruner or Pruner()
    folds = len(problem.corpora[0].folds)
    fits, encoders, fair = [], [], []

    def report(fold: int, epochs: list[Epoch], epoch: Epoch) -> None:
        epochs.append(epoch)
        curve.append(Point(fold, epoch.work, epoch.score, epoch.loss, epoch.learning_rate))
        if log:
            with log.open("a") as file:
                file.write(json.dumps(curve[-1]) + "\n")
        if len(epochs) < recipe.params.get("epochs", 0) and pruner.after_epoch(curve):
            raise _Pruned

    try:
        for fold in range(folds):
            fold_encoders, data = encoded_fold(problem, recipe, fold)
            epochs: list[Epoch] = []
            fits.append(family.fit(data, recipe.params, seed + fold, partial(report, fold, epochs)))
            encoders.append(fold_encoders)
            fair.append(_cross_fitted(problem, fold, epochs))
            if fold + 1 < folds and pruner.after_fold(curve):
                raise _Pruned
    except _Pruned:
        return Outcome("pruned", curve, time.perf_counter() - started)
    except Diverged as error:
        return Outcome("failed", curve, time.perf_counter() - started, str(error))

    truths = [corpus.labels[corpus.dev] for corpus in problem.corpora]
    pooled = _pooled([fit.probabilities for fit in fits])
    members, calibrated = {}, {}
    for index, corpus in enumerate(problem.corpora):
        temperature = fit_temperature(pooled[index], truths[index])
        calibrated[corpus.name] = apply_temperature(pooled[index], temperature)
        member = partial(Member, recipe.model, recipe.params, len(problem.task.names))
        members[corpus.name] = [
            member(own[index], fit.weights, temperature)
            for own, fit in zip(encoders, fits, strict=True)
        ]
    return Outcome(
        "complete",
        curve,
        time.perf_counter() - started,
        dev=problem.objective(truths, pooled),
        fair=problem.objective(truths, _pooled(fair)),
        scores=problem.scores(truths, pooled),
        members=members,
        probabilities=calibrated,
    )


def encoded_fold(
    problem: SearchData, recipe: Recipe, fold: int
) -> tuple[list[Preprocessor], TrainingData]:
    """Each corpus's encoder, fitted on this fold's training examples, and the encoded fold."""
    settings = {name: recipe.params[name] for name in preprocessing_parameters(recipe.features)}
    key = (problem.token, fold, recipe.features, *settings.items())
    if (known := _encoded.get(key)) is not None:
        return known
    train, dev = (
        [corpus.features.take(corpus.folds[fold][part]) for corpus in problem.corpora]
        for part in (0, 1)
    )
    labels, truths = (
        [corpus.labels[corpus.folds[fold][part]] for corpus in problem.corpora] for part in (0, 1)
    )
    encoders = fit_preprocessors(
        train, labels, recipe.features, problem.frontend, settings, problem.select
    )
    data = TrainingData(
        train=[encode(own) for encode, own in zip(encoders, train, strict=True)],
        labels=labels,
        dev=[encode(own) for encode, own in zip(encoders, dev, strict=True)],
        task=problem.task,
        score=partial(problem.objective, truths),
    )
    _encoded[key] = encoders, data
    return encoders, data


def _pooled(folds: Sequence[Sequence[Floats]]) -> list[Floats]:
    return [np.vstack(own) for own in zip(*folds, strict=True)]


def _cross_fitted(problem: SearchData, fold: int, epochs: Sequence[Epoch]) -> Sequence[Floats]:
    """Dev probabilities that owe nothing to picking the best of many epochs on them."""
    if len(epochs) == 1:
        return epochs[0].probabilities
    truths, parts = [], []
    for corpus in problem.corpora:
        dev = corpus.folds[fold][1]
        speakers = np.unique(corpus.groups[dev], return_inverse=True)[1]
        truths.append(corpus.labels[dev])
        parts.append((speakers if speakers.any() else np.arange(len(dev))) % FAIR_PARTS)
    fair = [own.copy() for own in epochs[0].probabilities]
    for part in np.unique(np.concatenate(parts)):

        def others(arrays: Sequence[np.ndarray], part: int = part) -> list[np.ndarray]:
            return [array[own != part] for array, own in zip(arrays, parts, strict=True)]

        best = max(
            epochs, key=lambda at: problem.objective(others(truths), others(at.probabilities))
        )
        for mixed, chosen, own in zip(fair, best.probabilities, parts, strict=True):
            mixed[own == part] = chosen[own == part]
    return fair
