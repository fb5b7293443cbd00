"""Training a finished trial again from its record. Nothing is logged or registered."""

import math
import re
import statistics
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import optuna

from eartune.data_io.errors import InputError
from eartune.models.pruning import Curve, Pruner
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData
from eartune.models.supervision import Supervision
from eartune.models.trial import run_trial, trial_seed
from eartune.search.commands.trials import name_and_storage
from eartune.search.engine.trial_store import Trial, find_study, finished_trials, stored_studies
from eartune.search.evaluation.sources import moved
from eartune.search.executors.base import Workers
from eartune.search.executors.extraction import finish
from eartune.search.executors.workers import open_workers
from eartune.search.messages.failures import explained
from eartune.search.messages.progress import progress
from eartune.search.storage.home import Home
from eartune.search.study.changes import as_begun
from eartune.search.study.features import StudyExtraction, training_sets
from eartune.search.study.plan import Plan, make_plan
from eartune.search.study.settings import Study

MAX_SEEDS = 1000


@dataclass(frozen=True)
class Rerun:
    """A trial as it came out when it was trained again."""

    study: str
    metric: str
    trial: Trial
    """As the search recorded it."""
    state: str
    dev: float | None
    curve: Curve
    seeds: dict[int, float | None]
    """The dev score under each new seed; None where training diverged."""

    @property
    def same(self) -> bool:
        """Whether the state, the dev score and every epoch's score came out as recorded."""
        recorded = self.trial
        if (self.state, self.dev) != (recorded.state, recorded.dev):
            return False
        return [point.score for point in self.curve] == [point.score for point in recorded.curve]

    @property
    def spread(self) -> dict[str, float] | None:
        """Over the new seeds alone: the search kept the trial partly for its own seed's luck."""
        scores = [score for score in self.seeds.values() if score is not None]
        if len(scores) < 2:
            return None
        moments = {"mean": statistics.fmean(scores), "std": statistics.stdev(scores)}
        return moments | {"min": min(scores), "max": max(scores)}

    def to_dict(self) -> dict[str, Any]:
        return {
            "study": self.study,
            "trial": self.trial.number,
            "run_id": self.trial.run_id,
            "params": self.trial.params,
            "recorded": self.trial.dev,
            **{key: getattr(self, key) for key in ("metric", "state", "dev", "same", "spread")},
            "curve": [point.score for point in self.curve],
            "seeds": [{"seed": seed, "dev": dev} for seed, dev in self.seeds.items()],
        }


@dataclass(frozen=True)
class _Cut(Pruner):
    """Stops where the search's pruner did."""

    points: float = math.inf

    def after_epoch(self, curve: Curve) -> bool:
        return len(curve) >= self.points

    after_fold = after_epoch


@explained()
def rerun(
    run: str, *, seeds: int = 0, home: str | Path | None = None, workers: int | None = None
) -> Rerun:
    """Train a finished trial again with its own seed, to see whether it gives the same scores.

    Args:
        run: The id of the trial's MLflow run, or `STUDY/NUMBER`.
        seeds: Also train it to the end under this many new seeds, which shows its spread.
        home: Where results are kept. By default that is `EARTUNE_HOME`, or ./mlruns.
        workers: How many trainings run at once. By default there is one for each core.

    Returns:
        The new scores beside the recorded ones.

    >>> rerun("svm/0", workers=1).same
    True
    """
    if seeds and not 2 <= seeds <= MAX_SEEDS:
        raise InputError(f"seeds should be from 2 to {MAX_SEEDS}, not {seeds}")
    place = Home.at(home)
    stored, trial = _find(str(run).strip(), place)
    plan = _plan(stored, place)
    recipe = Recipe.from_flat(trial.params)
    seed = trial.seed_in(plan.study.seed)
    new_seeds = [trial_seed(seed, index) for index in range(seeds)]
    cut = _Cut(points=len(trial.curve) if trial.state == "pruned" else math.inf)
    with open_workers(workers) as pool:
        data = _search_data(plan, recipe, pool)
        futures = [pool.executor.submit(_train, data, recipe, seed, cut)]
        futures += [pool.executor.submit(_train, data, recipe, new, _Cut()) for new in new_seeds]
        with progress("Training") as update:
            for done, future in enumerate(futures):
                update(done, len(futures))
                future.result()
    repeated, *reseeded = (future.result() for future in futures)
    spread = {new: dev for new, (_, dev, _) in zip(new_seeds, reseeded, strict=True)}
    return Rerun(plan.study.name, plan.study.metric, trial, *repeated, spread)


def _train(
    data: SearchData, recipe: Recipe, seed: int, cut: Pruner
) -> tuple[str, float | None, Curve]:
    """The trial's state, dev score and curve. The weights stay on the worker."""
    outcome = run_trial(data, recipe, seed, Supervision(cut))
    return outcome.state, outcome.scores.dev if outcome.scores else None, outcome.curve


def _find(run: str, home: Home) -> tuple[optuna.Study, Trial]:
    if parts := re.fullmatch(r"(.+?) ?[/#](\d{1,9})", run):
        name, storage = name_and_storage(parts[1])
        study = find_study(name, home, storage)
        trials = {trial.number: trial for trial in finished_trials(study)}
        if int(parts[2]) not in trials:
            known = f"; the last is {max(trials)}" if trials else ""
            raise InputError(f"{name} has no finished trial {parts[2]}{known}")
        return study, trials[int(parts[2])]
    for study in reversed(stored_studies(home).values()):
        for trial in finished_trials(study):
            if trial.run_id == run.lower():
                return study, trial
    raise InputError(
        f"{home.path} holds no trial {run}: give the id of a trial's MLflow run, or STUDY/NUMBER "
        "as `eartune trials` lists them"
    )


def _plan(stored: optuna.Study, home: Home) -> Plan:
    """The study as it was run, wherever its project is now."""
    record = stored.user_attrs["eartune"]
    study = Study(**record["study"])
    old_home = record["home"]
    corpora = {name: moved(source, old_home, home) for name, source in study.corpora.items()}
    select = study.select and home.follow(study.select, old_home)
    augment = study.augment
    if augment and augment.noises:
        augment = augment.model_copy(update={"noises": home.follow(augment.noises, old_home)})
    now = {
        "corpora": corpora,
        "augment": augment,
        "select": select,
        "folds": record["settings"]["folds"],
    }
    format_1_classes = None if "format" in record else record["settings"]["classes"]
    plan = make_plan(study.model_copy(update=now), home, lambda _: format_1_classes)
    return as_begun(plan, record, "Undo that to run its trials again.")


def _search_data(plan: Plan, recipe: Recipe, pool: Workers) -> SearchData:
    """Only this trial's feature sets are extracted."""
    plan = replace(plan, frontend=plan.frontend.only(recipe.features))
    extraction = StudyExtraction(plan)
    extraction.start(pool.executor)
    return plan.search_data(training_sets(plan, extraction.by_corpus(finish(extraction))))
