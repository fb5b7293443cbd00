"""A study's trials in Optuna: asking, telling, and picking up where a stopped search left off."""

import heapq
import uuid
import warnings
from collections.abc import Callable, Container, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from eartune.data_io.errors import EartuneError, InputError, suggestion
from eartune.models.pruning import Point
from eartune.models.recipe import Recipe
from eartune.models.trial import trial_seed
from eartune.search.messages.failures import explained
from eartune.search.storage.database import Claim, open_storage, patiently
from eartune.search.storage.home import Home
from eartune.search.study.changes import refuse_changes, remember_examples, settings_of
from eartune.search.study.plan import Plan
from eartune.search.study.space import Space

STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
RANDOM_TRIALS = 6
# TPE's time grows with the trials that it sees. It models the best 25, and discounts old ones.
SEEN_BEST, SEEN_LATEST = 25, 300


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
    """What trials are ranked by: see `Outcome.value`."""
    elapsed: float | None = None


@explained()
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


@contextmanager
def open_trial_store(plan: Plan) -> Iterator["TrialStore"]:
    """A launch from another host waits for the first, as one from the same home does."""
    name = plan.study.name
    with closing(Claim(plan.study.storage, f"study {name}")) as claim:
        claim.wait(f"The study {name} is already running elsewhere; waiting for it to end.")
        storage = open_storage(plan.home, plan.study.storage)
        try:
            yield TrialStore(plan, storage, claim)
        finally:
            storage.engine.dispose()


class TrialStore:
    """Only the holder of the study's lock makes one, so a trial found running has been cut off.

    The sampler works on a copy in memory. A trial thus reaches the database whole, in few
    writes, each of which can be repeated after an outage.
    """

    def __init__(self, plan: Plan, storage: optuna.storages.BaseStorage, claim: Claim) -> None:
        self._settings, self._storage, self._claim = plan.study, storage, claim
        study = optuna.create_study(
            storage=storage, study_name=plan.study.name, direction="maximize", load_if_exists=True
        )
        self._study_id = storage.get_study_id_from_name(study.study_name)
        if stored := study.user_attrs.get("eartune"):
            refuse_changes(
                plan, stored, "Undo that to resume it, or give this study another `name`."
            )
        elif storage.get_n_trials(self._study_id):
            raise InputError(f"another program's study is named {plan.study.name}: rename yours")
        else:
            space = plan.space.describe(defaults=True)
            stored = {"id": uuid.uuid4().hex, "settings": settings_of(plan), "space": space}
            remember_examples(plan, stored["id"])
        self._launch = uuid.uuid4().hex
        # Kept up to date, for `rerun` and `report`: paths and the number of trials may change.
        stored |= {"study": plan.study.model_dump(mode="json"), "home": str(plan.home.path)}
        study.set_user_attr("eartune", stored | {"launch": self._launch})
        self.id: str = stored["id"]
        self.space = plan.space.restored(stored["space"])
        self.trials = finished_trials(study)
        self._copy = optuna.create_study(storage=(memory := _Memory()), direction="maximize")
        self.cut_off: list[int] = []
        """Each is run again under its own number, with the parameters that it was given."""
        for frozen in study.get_trials(deepcopy=False):
            frozen.user_attrs = {}
            memory.create_new_trial(memory.get_study_id_from_name(self._copy.study_name), frozen)
            if frozen.state == TrialState.RUNNING:
                self.cut_off.append(frozen.number)
        self._memory, self._waiting = memory, list(self.cut_off)

    def ask(self) -> tuple[int, Recipe]:
        if self._waiting:
            number = self._waiting.pop(0)
            return number, self.space.suggest(optuna.Trial(self._copy, number))
        trial, recipe = draw(self._copy, self.space, self._settings.seed)

        def create() -> None:
            try:
                self._stored_id(trial.number)
            except KeyError:
                frozen = optuna.create_trial(
                    state=TrialState.RUNNING, params=trial.params, distributions=trial.distributions
                )
                self._storage.create_new_trial(self._study_id, frozen)

        self._write(create)
        return trial.number, recipe

    def tell(self, trial: Trial) -> None:
        state, values = STATES[trial.state], None if trial.value is None else [trial.value]

        def finish() -> None:
            stored = self._stored_id(trial.number)
            with suppress(optuna.exceptions.UpdateFinishedTrialError):  # only the answer was lost
                self._storage.set_trial_user_attr(stored, "eartune", vars(trial))
                self._storage.set_trial_state_values(stored, state, values)

        self._write(finish)
        self._memory.set_trial_state_values(trial.number, state, values)
        self.trials.append(trial)

    def hold(self) -> None:
        """Keep the study from other hosts; to be called every few seconds."""
        self._write(lambda: None)

    def _stored_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._study_id, number)

    def _write(self, step: Callable[[], None]) -> None:
        def as_owner() -> None:
            self._claim.take()
            stored = self._storage.get_study_user_attrs(self._study_id)["eartune"]
            if stored["launch"] != self._launch:
                raise EartuneError(f"another launch has taken over the study {self._settings.name}")
            step()

        if self._settings.storage:
            patiently(as_owner)
        else:
            step()


class _Memory(optuna.storages.InMemoryStorage):
    """One study, in which a trial's id is its number. It shows the sampler a bounded history."""

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        trials = super().get_all_trials(study_id, deepcopy, states)
        older = (own for own in trials[:-SEEN_LATEST] if own.state == TrialState.COMPLETE)
        best = heapq.nlargest(SEEN_BEST, older, key=lambda own: own.values[0])
        return sorted(best, key=lambda own: own.number) + trials[-SEEN_LATEST:]


def draw(study: optuna.Study, space: Space, seed: int) -> tuple[optuna.Trial, Recipe]:
    """The next trial. Its sampler is seeded by its number, so that a resumed search goes on and
    does not repeat itself."""
    trial = study.ask()
    with warnings.catch_warnings(action="ignore"):  # Optuna calls grouped TPE experimental
        study.sampler = optuna.samplers.TPESampler(
            seed=trial_seed(seed, trial.number),
            n_startup_trials=RANDOM_TRIALS,
            multivariate=True,
            group=True,
            constant_liar=True,
        )
        return trial, space.suggest(trial)
