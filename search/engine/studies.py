"""Opening a named study in Optuna's database, to begin it or to resume it."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import optuna

from eartune.data_io.errors import EartuneError, InputError
from eartune.search.engine.trial_store import (
    ATTRIBUTE,
    WINNER_ATTRIBUTE,
    TrialStore,
    stored_studies,
)
from eartune.search.engine.warm_start import choose_start, earlier_name, warm_start
from eartune.search.messages.progress import say
from eartune.search.storage.advisory_lock import AdvisoryLock
from eartune.search.storage.database import open_storage
from eartune.search.storage.home import Home
from eartune.search.storage.servers import retry_during_outage
from eartune.search.study.changes import as_begun, remember_examples, settings_of
from eartune.search.study.plan import Plan
from eartune.search.study.settings import Study

STUDY_FORMAT = 2
HOW_TO_GO_ON = (
    "Undo that to resume it, or give this study another `name`. With `start_from: {name}`, the "
    "new study builds on what this one found."
)


def format_1_classes(study: Study, home: Home) -> list[str] | None:
    """The classes of the stored study of this name, if it is of format 1, which went unmarked."""
    stored = stored_studies(home, study.storage).get(study.name)
    if stored is None or "format" in stored.user_attrs[ATTRIBUTE]:
        return None
    return stored.user_attrs[ATTRIBUTE]["settings"]["classes"]


@contextmanager
def open_study(plan: Plan) -> Iterator["StoredStudy"]:
    """A launch from another host waits for the first, as one from the same home does."""
    name = plan.study.name
    with closing(AdvisoryLock(plan.study.storage, f"study {name}")) as claim:
        claim.wait(f"The study {name} is already running elsewhere; waiting for it to end.")
        storage = open_storage(plan.home, plan.study.storage)
        try:
            yield StoredStudy(plan, storage, claim)
        finally:
            storage.engine.dispose()


class StoredStudy:
    """A study that this launch has to itself. Nothing is written until `launch` is called."""

    def __init__(
        self, plan: Plan, storage: optuna.storages.BaseStorage, claim: AdvisoryLock
    ) -> None:
        self._storage = storage
        self._claim = claim
        self._launch = uuid.uuid4().hex
        self._name = plan.study.name
        stored = self._stored_record()
        self.is_new = stored is None
        start_from = plan.study.start_from and earlier_name(plan.study.start_from)
        if start_from == self._name:
            raise InputError(
                f"start_from: the study {self._name} cannot start from itself; "
                "give the new study another `name`"
            )
        advice = HOW_TO_GO_ON.format(name=self._name)
        self.plan = plan if stored is None else as_begun(plan, stored, advice)
        """The plan, with the defaults that held when the study began."""
        self._record = stored or {
            "format": STUDY_FORMAT,
            "id": uuid.uuid4().hex,
            "settings": settings_of(plan),
            "space": plan.space.describe(defaults=True),
        }
        self.id: str = self._record["id"]
        if start_from and self.is_new:
            self._record["start"] = choose_start(plan)
        elif start_from and start_from != self._record.get("start", {}).get("study"):
            say(f"Note: {self._name} has already begun, so it cannot start from {start_from}.")
        self.start = warm_start(self.plan, self._record.get("start"))

    def launch(self) -> TrialStore:
        """Mark the study as this launch's, and open its trials."""
        plan = self.plan
        if self.is_new:
            remember_examples(plan, self.id)
        store = TrialStore(self._storage, self._name, self._write)
        self._study_id = self._storage.get_study_id_from_name(self._name)
        # These are kept up to date for `rerun` and `report`, since paths and budgets may change.
        present = {
            "study": plan.study.model_dump(mode="json"),
            "home": str(plan.home.path),
            "launch": self._launch,
        }
        self._storage.set_study_user_attr(self._study_id, ATTRIBUTE, self._record | present)
        return store

    def remember_winner(self, trials: Sequence[int]) -> None:
        """Keep the numbers of the registered trials, for a study that starts from this one."""
        set_attribute = self._storage.set_study_user_attr
        if trials:
            self._write(partial(set_attribute, self._study_id, WINNER_ATTRIBUTE, list(trials)))

    def load(self) -> optuna.Study:
        """The study as Optuna has it, once it is launched."""
        return optuna.load_study(study_name=self._name, storage=self._storage)

    def _stored_record(self) -> dict[str, Any] | None:
        try:
            study_id = self._storage.get_study_id_from_name(self._name)
        except KeyError:
            return None
        attributes = self._storage.get_study_user_attrs(study_id)
        if ATTRIBUTE in attributes:
            return attributes[ATTRIBUTE]
        # A study of ours is empty and unmarked only if it was cut off while it was being made.
        is_maximised = self._storage.get_study_directions(study_id) == [
            optuna.study.StudyDirection.MAXIMIZE
        ]
        if attributes or self._storage.get_n_trials(study_id) or not is_maximised:
            raise InputError(f"another program's study is named {self._name}: rename yours")
        return None

    def _write(self, step: Callable[[], None]) -> None:
        def as_owner() -> None:
            self._claim.take()
            stored = self._storage.get_study_user_attrs(self._study_id)[ATTRIBUTE]
            if stored["launch"] != self._launch:
                raise EartuneError(f"another launch has taken over the study {self._name}")
            step()

        if self.plan.study.storage:
            retry_during_outage(as_owner)
        else:
            step()
