"""`start_from`: what a new study takes over from an earlier one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import optuna

from eartune.data_io.errors import InputError, suggestion
from eartune.features.parameters import Value
from eartune.models.recipe import Recipe
from eartune.search.engine.placement import place
from eartune.search.engine.trial_store import (
    ATTRIBUTE,
    WINNER_ATTRIBUTE,
    Trial,
    finished_trials,
    ranked,
    stored_studies,
)
from eartune.search.messages.progress import say
from eartune.search.study.changes import Comparison
from eartune.search.study.plan import Plan
from eartune.search.study.settings import read_study

BORROWED_SETTINGS = 3
"""Where the earlier scores do not carry over, at least this many of the best trials are tried."""


class FirstTrial(NamedTuple):
    """A trial with which the study begins."""

    values: dict[str, Value]
    """By the names under which the space draws them."""
    seed: int | None
    """The earlier trial's seed, where the new trial can repeat it exactly."""


@dataclass(frozen=True)
class WarmStart:
    """By default, a study starts from nothing."""

    first: Sequence[FirstTrial] = ()
    known: Sequence[Trial] = ()
    """Earlier trials that lie in this study's space, and were scored as this study scores."""


COLD_START = WarmStart()


def choose_start(plan: Plan) -> dict[str, Any]:
    """Decide how a new study starts, and tell the user.

    Returns:
        The decision as JSON, for `warm_start`. The study stores it, so that it resumes the same
        way even if the earlier study has gone on since.
    """
    earlier = _earlier_study(plan)
    record = earlier.user_attrs[ATTRIBUTE]
    name = earlier.study_name
    trials = finished_trials(earlier)
    order = [trial for trial in ranked(trials) if trial.params["model"] in plan.space.features]
    if not order:
        families = " or ".join(plan.space.features)
        raise InputError(f"start_from: the study {name} has no complete trial of {families}")
    by_number = {trial.number: trial for trial in order}
    registered = earlier.user_attrs.get(WINNER_ATTRIBUTE, [])
    leaders = [by_number[number] for number in registered if number in by_number] or order[:1]

    comparison = Comparison(record["settings"], plan)
    obstacles = comparison.obstacles(Recipe.from_flat(leaders[0].params))
    if obstacles:
        others = [trial for trial in order if trial not in leaders]
        leaders += others[: max(BORROWED_SETTINGS - len(leaders), 0)]
    first: list[FirstTrial] = []
    for trial in leaders:
        values = place(plan.space, trial.params).values
        seed = trial.seed_in(record["settings"]["seed"])
        if all(values != chosen.values for chosen in first):
            first.append(FirstTrial(values, seed if _is_known(trial, comparison, plan) else None))

    source = {"name": name, "id": record["id"], "trials": trials[-1].number + 1}
    sources = [*record.get("start", {}).get("sources", []), source]
    start = {"study": name, "sources": sources, "first": first}
    say(_announcement(name, warm_start(plan, start), obstacles))
    return start


def warm_start(plan: Plan, start: Mapping[str, Any] | None) -> WarmStart:
    """What a study knows, given its stored decision. An earlier study that is gone adds nothing."""
    if start is None:
        return COLD_START
    studies = _reachable_studies(plan)
    known: list[Trial] = []
    for source in start["sources"]:
        study = studies.get(source["name"])
        if study is None or study.user_attrs[ATTRIBUTE]["id"] != source["id"]:
            continue
        comparison = Comparison(study.user_attrs[ATTRIBUTE]["settings"], plan)
        known += [
            trial
            for trial in finished_trials(study)
            if trial.number < source["trials"] and _is_known(trial, comparison, plan)
        ]
    return WarmStart([FirstTrial(*trial) for trial in start["first"]], known)


def earlier_name(start_from: str) -> str:
    """The name of the study that `start_from` gives by its name or by its file."""
    path = Path(start_from)
    return read_study(path)[0].name if path.is_absolute() and path.is_file() else start_from


def _earlier_study(plan: Plan) -> optuna.Study:
    assert plan.study.start_from is not None
    name = earlier_name(plan.study.start_from)
    studies = _reachable_studies(plan)
    if name not in studies:
        raise InputError(
            f"start_from: {plan.home.path} holds no study {name}{suggestion(name, studies)}"
        )
    return studies[name]


def _reachable_studies(plan: Plan) -> dict[str, optuna.Study]:
    """Those of the home, and those of the study's own `storage`."""
    studies = stored_studies(plan.home)
    if plan.study.storage:
        studies |= stored_studies(plan.home, plan.study.storage)
    return studies


def _is_known(trial: Trial, comparison: Comparison, plan: Plan) -> bool:
    if not trial.is_informative or trial.params["model"] not in plan.space.features:
        return False
    if not place(plan.space, trial.params).is_exact:
        return False
    return not comparison.obstacles(Recipe.from_flat(trial.params))


def _announcement(name: str, start: WarmStart, obstacles: Sequence[str]) -> str:
    if obstacles:
        return (
            f"Starting from {name}: its best settings are tried first. Its scores do not carry "
            f"over, since this study has other {' and '.join(obstacles)}."
        )
    if all(trial.seed is not None for trial in start.first):
        opening = "its winner is tried first"
    else:
        opening = "its winner lies outside this space, so the nearest settings are tried first"
    return (
        f"Starting from {name}: {opening}, and {len(start.known)} of its trials guide the search."
    )
