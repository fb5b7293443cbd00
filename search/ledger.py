"""A study's trials in Optuna: asking, telling, and picking up where a stopped search left off."""

import json
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from eartune.data_io.errors import InputError, suggestion
from eartune.search.home import Home
from eartune.search.plan import Plan, digest
from eartune.search.pruning import Point
from eartune.search.space import Recipe
from eartune.search.trial import trial_seed

STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
RANDOM_TRIALS = 6


@dataclass(frozen=True)
class Trial:
    """A finished trial. `dev` is the study's objective; `scores` has each corpus's."""

    number: int
    state: str
    params: dict[str, Any]
    run_id: str
    seconds: float
    curve: list[Point]
    reason: str = ""
    dev: float | None = None
    fair: float | None = None
    scores: dict[str, float] | None = None
    value: float | None = None
    """What trials are ranked by: `fair` where families compete, else `dev`."""


def open_storage(home: Home, url: str | None = None) -> optuna.storages.BaseStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    home.create()
    with home.lock("optuna"):  # two processes creating the tables would race
        if url:
            return optuna.storages.RDBStorage(url, {"pool_pre_ping": True})
        return optuna.storages.RDBStorage(
            home.database_url("optuna.db"), {"connect_args": {"timeout": 60}}
        )


def stored_studies(home: Home, url: str | None = None) -> dict[str, optuna.Study]:
    """Every study, oldest first."""
    if not url and not (home.path / "optuna.db").exists():
        return {}
    storage = open_storage(home, url)
    names = optuna.get_all_study_names(storage)
    return {name: optuna.load_study(study_name=name, storage=storage) for name in names}


def find_study(name: str | None, home: Home, url: str | None = None) -> optuna.Study:
    """The study of this name, or the newest."""
    studies = stored_studies(home, url)
    if not studies:
        raise InputError(f"{home.path} holds no study yet; `eartune search STUDY` runs one")
    if name is not None and name not in studies:
        raise InputError(f"{home.path} holds no study {name}{suggestion(name, studies)}")
    return studies[name or list(studies)[-1]]


def finished_trials(study: optuna.Study) -> list[Trial]:
    return [_trial(own) for own in study.get_trials(deepcopy=False, states=list(STATES.values()))]


def _trial(frozen: FrozenTrial) -> Trial:
    stored = frozen.user_attrs["eartune"]
    return Trial(**stored | {"curve": [Point(*point) for point in stored["curve"]]})


def ranked(trials: list[Trial]) -> list[Trial]:
    """The complete trials, best first; the earlier wins a tie."""
    complete = (trial for trial in trials if trial.value is not None)
    return sorted(complete, key=lambda trial: (-(trial.value or 0), trial.number))


class Ledger:
    """Only the holder of the study's lock makes one, so a trial found running has been cut off."""

    def __init__(self, plan: Plan) -> None:
        self._seed = plan.study.seed
        storage = open_storage(plan.home, plan.study.storage)
        self._study = study = optuna.create_study(
            storage=storage, study_name=plan.study.name, direction="maximize", load_if_exists=True
        )
        self.trials = finished_trials(study)
        settings = json.loads(json.dumps(_settings(plan)))
        stored = study.user_attrs.get("eartune")
        if stored and (changes := list(_differences(stored["settings"], settings))):
            raise InputError(
                f"the study {plan.study.name} was started with other settings or data:\n"
                + "".join(f"  {change}\n" for change in changes)
                + "Undo that to resume it, or give this study another `name`."
            )
        if not stored:
            space = plan.space.describe(defaults=True)
            stored = {"id": uuid.uuid4().hex, "settings": settings, "space": space}
        # Kept up to date, for `rerun` and `report`: paths and the number of trials may change.
        stored |= {"study": plan.study.model_dump(mode="json"), "home": str(plan.home.path)}
        study.set_user_attr("eartune", stored)
        self.id: str = stored["id"]
        self.space = plan.space.restored(stored["space"])
        study_id = storage.get_study_id_from_name(study.study_name)
        self.cut_off = [own.number for own in study.get_trials(False, [TrialState.RUNNING])]
        """Each is run again under its own number, with the parameters that it was given."""
        self._waiting = [
            storage.get_trial_id_from_study_id_trial_number(study_id, number)
            for number in self.cut_off
        ]
        self._running: dict[int, optuna.Trial] = {}

    def ask(self) -> tuple[int, Recipe]:
        study = self._study
        trial = optuna.Trial(study, self._waiting.pop(0)) if self._waiting else study.ask()
        # Seeded by the trial's number, so that a resumed search goes on and does not repeat itself.
        study.sampler = sampler(trial_seed(self._seed, trial.number))
        self._running[trial.number] = trial
        return trial.number, self.space.suggest(trial)

    def tell(self, trial: Trial) -> None:
        running = self._running[trial.number]
        running.set_user_attr("eartune", vars(trial))
        self._study.tell(running, trial.value, STATES[trial.state])
        del self._running[trial.number]
        self.trials.append(trial)


def sampler(seed: int) -> optuna.samplers.BaseSampler:
    return optuna.samplers.TPESampler(
        seed=seed, n_startup_trials=RANDOM_TRIALS, multivariate=True, group=True, constant_liar=True
    )


def _settings(plan: Plan) -> dict[str, Any]:
    """All that must stay the same for a study's trials to be comparable."""
    study = plan.study
    data = {
        corpus.name: {
            part: f"{sum(len(fold[side]) for fold in plan.folds[index])} examples "
            f"({plan.fingerprint(index, side)})"
            for side, part in enumerate(["train", "dev"])
        }
        for index, corpus in enumerate(plan.corpora)
    }
    return {
        **study.model_dump(include={"task", "target", "metric", "seed"}),
        "classes": plan.classes,
        "folds": plan.fold_count,
        "data": data,
        "model": sorted(plan.space.features),
        "features": plan.space.features,
        "extractors": plan.frontend.sets,
        "feature_columns": plan.frontend.table,
        "select": plan.select and f"{len(plan.select)} features ({digest(sorted(plan.select))})",
        "space": plan.space.describe(defaults=False),
    }


def _differences(old: Any, new: Any, where: str = "") -> Iterator[str]:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), f"{where}.{key}".lstrip("."))
    elif old != new:
        was, now = ("not given" if one is None else json.dumps(one)[:200] for one in (old, new))
        yield f"{where}: was {was}, now {now}"
