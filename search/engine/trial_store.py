"""A search's trials as Optuna stores them: the record of what is done."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Self

import optuna
from optuna.trial import FrozenTrial, TrialState

from eartune.data_io.errors import InputError, suggestion
from eartune.models.cost import Cost, cost_fields
from eartune.models.outcome import Scores, State
from eartune.models.pruning import Point
from eartune.models.supervision import OUT_OF_TIME
from eartune.models.trial import trial_seed
from eartune.search.messages.failures import explained
from eartune.search.storage.database import open_storage
from eartune.search.storage.home import Home

ATTRIBUTE = "eartune"
"""The user attribute under which Optuna keeps what Eartune knows of a study or a trial."""
WINNER_ATTRIBUTE = "eartune.winner"
"""A study's attribute with the numbers of the trials that it registered last."""
STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass(frozen=True)
class Trial:
    """A finished trial: complete, pruned or failed. Only a complete one has scores."""

    number: int
    state: State
    params: dict[str, Any]
    run_id: str
    """Of its MLflow run."""
    seconds: float
    curve: list[Point]
    reason: str = ""
    result: Scores | None = None
    elapsed: float | None = None
    """How many seconds the study had run when this trial ended. Release 0.1.0 did not record it."""
    warning: str = ""
    cost: Cost | None = None
    """Of its model, features included. Only the complete trials of a study have one."""
    model_cost: Cost | None = None
    """The part of that cost which is not its features', and which it adds to an ensemble."""
    inherited_seed: int | None = None
    """The seed of the earlier study's trial that this one repeats."""

    @property
    def dev(self) -> float | None:
        """The study's objective, by which trials are ranked."""
        return self.result.dev if self.result else None

    @property
    def scores(self) -> Mapping[str, float] | None:
        """Each corpus's dev score."""
        return self.result.by_corpus if self.result else None

    @property
    def is_informative(self) -> bool:
        """Whether it shows how good its settings are: it is complete, or pruned for its scores."""
        return self.state != "failed" and self.reason != OUT_OF_TIME

    def seed_in(self, study_seed: int) -> int:
        """The seed with which it was trained, given its study's."""
        if self.inherited_seed is None:
            return trial_seed(study_seed, self.number)
        return self.inherited_seed

    def to_dict(self) -> dict[str, Any]:
        """As JSON, without the curve."""
        keys = ("number", "state", "params", "run_id", "seconds", "elapsed", "reason", "warning")
        shown = {key: getattr(self, key) for key in (*keys, "dev", "scores")}
        return shown | cost_fields(self.cost)

    def to_row(self) -> dict[str, Any]:
        """As a row of a flat table, with a column for each parameter and each corpus's score."""
        row: dict[str, Any] = {"trial": self.number, "state": self.state, "dev": self.dev}
        if self.scores and len(self.scores) > 1:
            row |= {f"dev_{corpus}": score for corpus, score in self.scores.items()}
        row |= {"seconds": self.seconds, **cost_fields(self.cost)}
        row |= {
            "run_id": self.run_id,
            "reason": self.reason or None,
            "warning": self.warning or None,
        }
        # A user's own family may have a parameter that is named like one of those columns.
        params = {
            f"param_{name}" if name in row else name: self.params[name] for name in self.params
        }
        return row | params

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        fields = _from_format_1(stored) if "fair" in stored else dict(stored)
        fields["curve"] = [Point(*point) for point in fields["curve"]]
        fields["result"] = fields["result"] and Scores(**fields["result"])
        for key in ("cost", "model_cost"):
            fields[key] = fields.get(key) and Cost(**fields[key])
        return cls(**fields)


def _from_format_1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 called the best epoch's score `dev`, and had a fair score for the objective only.

    Each corpus's score is lowered by what the choice of epoch added to the objective.
    """
    fields = dict(stored)
    peak, fair, scores, _ = (fields.pop(key) for key in ("dev", "fair", "scores", "value"))
    fields["result"] = None
    if fair is not None:
        by_corpus = {corpus: fair + (score - peak) for corpus, score in scores.items()}
        fields["result"] = {"dev": fair, "by_corpus": by_corpus, "best_epoch": peak}
    return fields


def ranked(trials: Iterable[Trial], corpus: str | None = None) -> list[Trial]:
    """The complete trials, best first by the objective or on one corpus. The earlier wins a tie."""
    standings = [
        (-trial.result.merit(corpus), -trial.result.merit(), trial.number, trial)
        for trial in trials
        if trial.result
    ]
    return [standing[-1] for standing in sorted(standings)]


def best_first(trials: Sequence[Trial]) -> list[Trial]:
    """The complete trials as they rank, followed by those without a score."""
    return ranked(trials) + [trial for trial in trials if trial.result is None]


def count_states(trials: Iterable[Trial]) -> dict[str, int]:
    return dict.fromkeys(STATES, 0) | Counter(trial.state for trial in trials)


@explained()
def stored_studies(home: Home, url: str | None = None) -> dict[str, optuna.Study]:
    """Every study of Eartune's, oldest first. A shared database may hold other programs' too."""
    if not url and not (home.path / "optuna.db").exists():
        return {}
    storage = open_storage(home, url)
    return {
        study.study_name: optuna.load_study(study_name=study.study_name, storage=storage)
        for study in storage.get_all_studies()
        if ATTRIBUTE in study.user_attrs
    }


def find_study(name: str | None, home: Home, url: str | None = None) -> optuna.Study:
    """The study of this name, or the newest."""
    studies = stored_studies(home, url)
    if not studies:
        raise InputError(f"{home.path} holds no study yet; `eartune search STUDY` runs one")
    if name is not None and name not in studies:
        raise InputError(f"{home.path} holds no study {name}{suggestion(name, studies)}")
    return studies[name or list(studies)[-1]]


def finished_trials(study: optuna.Study) -> list[Trial]:
    """The study's trials that have ended, in the order of their numbers."""
    trials = study.get_trials(deepcopy=False, states=list(STATES.values()))
    return [Trial.from_stored(trial.user_attrs[ATTRIBUTE]) for trial in trials if _is_ours(trial)]


def _is_ours(trial: FrozenTrial) -> bool:
    """A trial that was ended with another tool, such as Optuna's dashboard, has no record."""
    return ATTRIBUTE in trial.user_attrs


class TrialStore:
    """One search's trials in an Optuna storage.

    Only the holder of the search's lock makes one, so a trial that is found running has been cut
    off. A trial is written in few steps, each of which can be repeated after an outage.
    """

    def __init__(
        self,
        storage: optuna.storages.BaseStorage,
        name: str,
        write: Callable[[Callable[[], None]], None] = lambda step: step(),
    ) -> None:
        """Every change goes through `write`, which may guard it or repeat it."""
        self._storage = storage
        self._write = write
        study = optuna.create_study(
            storage=storage, study_name=name, direction="maximize", load_if_exists=True
        )
        self._study_id = storage.get_study_id_from_name(name)
        self.history = study.get_trials(deepcopy=False)
        """Every trial that earlier launches began."""
        self.finished = finished_trials(study)
        """Those of them that ended."""

    @property
    def elapsed(self) -> float:
        """The seconds that earlier launches spent."""
        return max((trial.elapsed or 0 for trial in self.finished), default=0)

    def save(self, drawn: FrozenTrial, number: int, trial: Trial | None) -> None:
        """Store the parameters that were `drawn` for a trial and, if it has ended, its result."""
        state = STATES[trial.state] if trial else TrialState.RUNNING
        values = [trial.result.merit()] if trial and trial.result else None
        attributes = {ATTRIBUTE: asdict(trial)} if trial else {}

        def step() -> None:
            trial_id = self._trial_id(number)
            if trial_id is None:
                template = optuna.create_trial(
                    state=state,
                    values=values,
                    params=drawn.params,
                    distributions=drawn.distributions,
                    user_attrs=attributes,
                )
                self._storage.create_new_trial(self._study_id, template)
            elif trial:
                # The trial has already ended if only the database's answer was lost.
                with suppress(optuna.exceptions.UpdateFinishedTrialError):
                    self._storage.set_trial_user_attr(trial_id, ATTRIBUTE, attributes[ATTRIBUTE])
                    self._storage.set_trial_state_values(trial_id, state, values)

        self._write(step)

    def hold(self) -> None:
        """Keep the search from other hosts. This is to be called every few seconds."""
        self._write(lambda: None)

    def _trial_id(self, number: int) -> int | None:
        try:
            return self._storage.get_trial_id_from_study_id_trial_number(self._study_id, number)
        except KeyError:
            return None
