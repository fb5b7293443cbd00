"""One cell, as it runs on a worker: a small search on its own training speakers, then a
prediction of the held-out examples, whose labels it is never given."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import optuna

from eartune.data_io.corpus import Indices
from eartune.data_io.errors import EartuneError
from eartune.features.extraction import Features
from eartune.models.member import mean_predictions
from eartune.models.pruning import MOST_PEERS, Curve, Pruner
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData, TrainingSet
from eartune.models.trial import Outcome, run_trial, trial_seed
from eartune.search.engine.trial_store import STATES, draw
from eartune.search.study.space import Space

Arrays = dict[str, npt.NDArray[Any]]


class Held(NamedTuple):
    """Examples of one corpus to predict."""

    features: Features
    unlabelled: Features | None = None
    """Of a corpus that training leaves out: its training part, to normalise it by."""


class Winner(NamedTuple):
    recipe: Recipe
    seed: int
    outcome: Outcome


@dataclass(frozen=True)
class Job:
    problem: SearchData
    space: Space
    trials: int
    seed: int
    prune: bool
    held: Mapping[str, Held]
    conclude: Callable[["Job", Winner], Arrays]
    ensemble: int = 1
    """How many of the top trials' conclusions are averaged."""


@dataclass(frozen=True)
class Done:
    """What a cell came to."""

    params: dict[str, Any]
    dev: float
    seconds: float
    arrays: Arrays


class CellFailed(EartuneError):
    """No trial of a cell completed."""


def run_job(job: Job) -> Done:
    started = time.perf_counter()
    winners = tune(job)
    winner, (arrays, *others) = winners[0], (job.conclude(job, own) for own in winners)
    if others:
        arrays = {name: np.mean([own[name] for own in (arrays, *others)], 0) for name in arrays}
    return Done(winner.recipe.flat(), winner.outcome.dev, time.perf_counter() - started, arrays)


def tune(job: Job) -> list[Winner]:
    """The trials that a search on one worker would rank first; a fixed space needs only one."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize")
    peers: dict[object, list[Curve]] = {}
    best, reason = list[tuple[float, Winner]](), ""
    for number in range(job.trials):
        (trial, recipe), seed = draw(study, job.space, job.seed), trial_seed(job.seed, number)
        alike = peers.setdefault((recipe.model, recipe.features), [])
        pruner = Pruner(alike[-MOST_PEERS:]) if job.prune else None
        try:
            outcome = run_trial(job.problem, recipe, seed, pruner)
        except Exception as error:
            outcome = Outcome.of_error(error)
        value, reason = None, outcome.reason or reason
        if outcome.state == "complete":
            alike.append(outcome.curve)
            value = outcome.value(job.space)
            best.append((value, Winner(recipe, seed, outcome)))
            best = sorted(best, key=lambda own: -own[0])[: job.ensemble]
        study.tell(trial, value, STATES[outcome.state])
        if best and not trial.params:
            break
    if not best:
        raise CellFailed(f"every trial failed; the last: {reason}")
    return [winner for _, winner in best]


@dataclass(frozen=True)
class Predict:
    """Gives `held/CORPUS` and `dev/CORPUS`, the winner's probabilities for those examples."""

    refit: bool = False
    """Train a winner that has no epoch to choose once more, on its dev speakers too."""

    def __call__(self, job: Job, winner: Winner) -> Arrays:
        problem, (recipe, seed, outcome) = job.problem, winner
        arrays: Arrays = {f"dev/{name}": own for name, own in outcome.probabilities.items()}
        if self.refit and len(outcome.curve) == len(problem.corpora[0].folds):
            outcome = run_trial(undivided(problem), recipe, seed)
        for name, held in job.held.items():
            members = outcome.members.get(name, outcome.members[problem.corpora[0].name])
            if held.unlabelled is not None:
                settings = held.unlabelled, problem.frontend, recipe.params
                members = [
                    replace(own, preprocessor=own.preprocessor.normalised_on(*settings))
                    for own in members
                ]
            arrays[f"held/{name}"] = mean_predictions(members, held.features, problem.task)
        return arrays


def undivided(problem: SearchData) -> SearchData:
    """With one fold that trains on every example. Its dev scores mean nothing."""

    def whole(corpus: TrainingSet) -> TrainingSet:
        everything: Indices = np.arange(len(corpus.labels))
        return replace(corpus, folds=[(everything, corpus.folds[0][1])])

    return replace(problem, corpora=[whole(corpus) for corpus in problem.corpora])
