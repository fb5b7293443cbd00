"""Which of a search's trials are tried as its model for unknown audio."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from eartune.models.generalisation import Entry
from eartune.models.recipe import Recipe
from eartune.search.engine.trial_store import Trial, ranked
from eartune.search.study.plan import Plan
from eartune.search.study.settings import Study, key_name

GENERAL = "general"
# Each costs about as much as it did in the search, so few networks are tried.
MOST_NETWORKS = 2
MOST_TRIALS = 8
SHARE_OF_TIME = 0.15
"""How much of a study's `time` may go to trying trials on left-out corpora."""


def general_trials(trials: Iterable[Trial], study: Study) -> list[Trial]:
    """The best trial of each family and feature set, and then the next best of each, in turn.

    If the study has a `time`, trials are passed over that would take too much of it. The quickest
    stands in if all would.
    """
    order = ranked(trials)
    seen = Counter[tuple[str, str]]()
    turns = {}
    for trial in order:
        kind = trial.params["model"], trial.params["features"]
        turns[trial.number] = seen[kind]
        seen[kind] += 1
    seconds_left = SHARE_OF_TIME * (study.time or math.inf)
    chosen: list[Trial] = []
    for trial in sorted(order, key=lambda trial: turns[trial.number]):
        networks = [other for other in [*chosen, trial] if "epochs" in other.params]
        is_new = all(trial.params != other.params for other in chosen)
        if is_new and len(networks) <= MOST_NETWORKS and trial.seconds <= seconds_left:
            chosen.append(trial)
            seconds_left -= trial.seconds
    quickest = sorted(order, key=lambda trial: trial.seconds)[:1]
    return _with_mean_pooling(chosen[:MOST_TRIALS] or quickest, study)


def _with_mean_pooling(trials: Sequence[Trial], study: Study) -> list[Trial]:
    """The trials, and each `ridge` trial once more with only the means of an encoder's layers.

    The layers' standard deviations help within a corpus, but often transfer badly. A study that
    states its own `pooling` is left as it is.
    """
    for_ridge = [keys for name, keys in study.space.items() if key_name(name) == "ridge"]
    if any(key_name(name) == "pooling" for keys in [study.space, *for_ridge] for name in keys):
        return list(trials)
    variants = [
        replace(trial, params=trial.params | {"pooling": "mean"})
        for trial in trials
        if trial.params["model"] == "ridge" and trial.params.get("pooling") == "mean+std"
    ]
    return [*trials, *variants]


def entries_of(trials: Sequence[Trial], study_seed: int) -> list[Entry]:
    return [Entry(Recipe.from_flat(trial.params), trial.seed_in(study_seed)) for trial in trials]


def corpora_share_speakers(plan: Plan) -> bool:
    """Whether any two of the study's corpora have a speaker or an example in common."""
    return any(len(split.grouping.relatives) > 1 for split in plan.splits)


def has_general_model(plan: Plan) -> bool:
    """A corpus that is itself named `general` keeps that name for its own model."""
    names = [corpus.name.casefold() for corpus in plan.corpora]
    return len(names) > 1 and GENERAL not in names
