"""Logging to MLflow: an experiment for a task, a parent run for a study, a child for a trial."""

import copy
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple, Self

from eartune.models.provenance import versions
from eartune.search.messages.failures import RESUME
from eartune.search.messages.progress import say
from eartune.search.storage.home import Home, file_name
from eartune.search.study.plan import Plan, digest
from eartune.search.tracking.client import keeps_artifacts, open_client

PARENT_TAG = "mlflow.parentRunId"
LONGEST_TAG = 5000
LONGEST_RUN_NAME = 250


class Measurement(NamedTuple):
    """One value of a metric."""

    name: str
    value: float
    step: int = 0


class Tracker:
    """A parent run and its children."""

    def __init__(self, plan: Plan, key: str, name: str) -> None:
        """Make the parent run or, if an earlier launch made one with this `key`, reopen it."""
        self.client = open_client(plan.home, create=True)
        self.experiment_id = self._experiment(plan.study.task, plan.home)
        parts = [(index, part) for index in range(len(plan.corpora)) for part in (0, 1)]
        scored_on = [plan.fingerprint(*part) for part in parts]
        if plan.study.decide_by:
            scored_on.append(plan.study.decide_by.lower())
        self._tags = {
            "study": plan.study.name,
            "corpus": ", ".join(plan.study.corpora),
            "data": digest(scored_on),
            "eartune": versions()["eartune"],
            "mlflow.source.name": "eartune",
        }
        earlier = self._runs(f"tags.key = '{digest([key])}'")
        self._open(earlier[0] if earlier else None, name, {"key": digest([key])})

    def nested(self, name: str, tags: Mapping[str, str], earlier: Any = None) -> Self:
        """A child run, or the `earlier` one reopened, as a parent. Its children share its tags."""
        tracker = copy.copy(self)
        tracker._tags = self._tags | dict(tags)
        tracker._open(earlier, name, {PARENT_TAG: self.run_id})
        return tracker

    def _open(self, earlier: Any, name: str, tags: Mapping[str, str]) -> None:
        self.is_resumed = earlier is not None
        if earlier is None:
            self.run_id = self._create(name, tags)
        else:
            self.run_id = earlier.info.run_id
            self.client.update_run(self.run_id, status="RUNNING")

    def children(self, condition: str = "") -> list[Any]:
        """`condition` is one of MLflow's filters, and never holds a user's text."""
        conditions = [f"tags.`{PARENT_TAG}` = '{self.run_id}'", condition]
        return self._runs(" and ".join(filter(None, conditions)))

    def start(self, name: str, tags: Mapping[str, Any]) -> str:
        """Make a child run, and return its id."""
        return self._create(name, {PARENT_TAG: self.run_id, **tags})

    def log(
        self,
        run_id: str,
        metrics: Iterable[tuple[str, float, int]] = (),
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        """Add metrics, each a name, a value and a step, and parameters and tags, in one call."""
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        with self._unless_deleted(run_id):
            self.client.log_batch(
                run_id,
                [Metric(metric_name(name), value, now, step) for name, value, step in metrics],
                [Param(metric_name(name), str(value)) for name, value in (params or {}).items()],
                [RunTag(*tag) for tag in _as_tags(tags or {}).items()],
            )

    def end(self, run_id: str, status: str = "FINISHED") -> None:
        with self._unless_deleted(run_id):
            self.client.set_terminated(run_id, status)

    def discard(self, run: Any) -> None:
        """Put away the run of a trial that was cut off and will be run again."""
        self.client.set_terminated(run.info.run_id, "KILLED")
        self.client.delete_run(run.info.run_id)

    def close(self, status: str) -> None:
        """End the parent run, and mark whatever still runs under it as killed."""
        self._kill_runs_under(self.run_id)
        self.end(self.run_id, status)

    @contextmanager
    def closing(self) -> Iterator[None]:
        """Close the parent run as the block ends, with the status that befits its ending."""
        try:
            yield
        except BaseException as error:
            was_stopped = isinstance(error, KeyboardInterrupt)
            with suppress(Exception):  # The first error is the one to show, and a resume tidies up.
                self.close("KILLED" if was_stopped else "FAILED")
            if was_stopped:
                say(f"Stopped. {RESUME}")
            raise
        self.close("FINISHED")

    def is_active(self, run_id: str) -> bool:
        """Whether the run exists and has not been deleted."""
        from mlflow.exceptions import MlflowException

        try:
            return self.client.get_run(run_id).info.lifecycle_stage == "active"
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def _create(self, name: str, tags: Mapping[str, Any]) -> str:
        all_tags = self._tags | _as_tags(tags)
        run = self.client.create_run(self.experiment_id, None, all_tags, name[:LONGEST_RUN_NAME])
        return run.info.run_id

    def _kill_runs_under(self, parent: str) -> None:
        for run in self._runs(
            f"tags.`{PARENT_TAG}` = '{parent}' and attributes.status = 'RUNNING'"
        ):
            self._kill_runs_under(run.info.run_id)
            self.end(run.info.run_id, "KILLED")

    @contextmanager
    def _unless_deleted(self, run_id: str) -> Iterator[None]:
        """Deleting a run in MLflow's UI must not stop the search that is writing to it."""
        from mlflow.exceptions import MlflowException

        try:
            yield
        except MlflowException as error:
            if error.get_http_status_code() >= 500 or self.is_active(run_id):
                raise

    def _runs(self, condition: str) -> list[Any]:
        page = self.client.search_runs([self.experiment_id], condition)
        runs = list(page)
        while page.token:
            page = self.client.search_runs([self.experiment_id], condition, page_token=page.token)
            runs += page
        return runs

    def _experiment(self, task: str, home: Home) -> str:
        # A deleted experiment keeps its name, and the UI cannot restore it.
        for number in count(1):
            experiment = self._experiment_named(task if number == 1 else f"{task} ({number})", home)
            if experiment.lifecycle_stage == "active":
                break
        return experiment.experiment_id

    def _experiment_named(self, name: str, home: Home) -> Any:
        from mlflow.exceptions import MlflowException

        if (experiment := self.client.get_experiment_by_name(name)) is not None:
            return experiment
        location = None if keeps_artifacts() else f"{home.artifact_root}/{file_name(name)}"
        # This tag opens MLflow's UI on runs and not on traces.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        try:
            self.client.create_experiment(name, location, kind)
        except MlflowException:
            # Another study may just have made it.
            if self.client.get_experiment_by_name(name) is None:
                raise
        return self.client.get_experiment_by_name(name)


def _as_tags(tags: Mapping[str, Any]) -> dict[str, str]:
    return {metric_name(name): str(value)[:LONGEST_TAG] for name, value in tags.items()}


def metric_name(name: str) -> str:
    """A key that MLflow accepts, though it holds a user's text.

    Where characters had to go, a digest keeps it apart from the keys of similar texts.
    """
    parts = (re.sub(r"[^\w .-]|^\.|^$", "_", part) for part in name.split("/"))
    safe = "/".join(parts)[:240]
    return safe if safe == name else f"{safe}-{digest([name])[:6]}"
