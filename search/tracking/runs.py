"""Logging to MLflow: an experiment for a task, a parent run for a study, a child for a trial."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any

from eartune.models.provenance import versions
from eartune.models.pruning import Curve
from eartune.search.storage.home import Home, file_name
from eartune.search.study.plan import Plan, digest
from eartune.search.tracking.client import artifact_root, keeps_artifacts, open_client

PARENT_TAG = "mlflow.parentRunId"
Metrics = Iterable[tuple[str, float, int]]
"""Names, values and steps."""


class Tracker:
    """A parent run and its children. `key` finds the parent again after a stop."""

    def __init__(self, plan: Plan, key: str, name: str) -> None:
        self.client = open_client(plan.home, create=True)
        self.experiment_id = self._experiment(plan.study.task, plan.home)
        parts = [(index, part) for index in range(len(plan.corpora)) for part in (0, 1)]
        self._tags = {
            "study": plan.study.name,
            "corpus": ", ".join(plan.study.corpora),
            "data": digest(plan.fingerprint(*part) for part in parts),
            "eartune": versions()["eartune"],
            "mlflow.source.name": "eartune",
        }
        if found := self._runs(f"tags.key = '{digest([key])}'"):
            self.run_id: str = found[0].info.run_id
            self.client.update_run(self.run_id, status="RUNNING")
        else:
            tags = self._tags | {"key": digest([key])}
            self.run_id = self.client.create_run(self.experiment_id, None, tags, name).info.run_id

    def children(self, condition: str = "") -> list[Any]:
        """`condition` is one of MLflow's filters, and never holds a user's text."""
        return self._runs(
            " and ".join(filter(None, [f"tags.`{PARENT_TAG}` = '{self.run_id}'", condition]))
        )

    def discard(self, run: Any) -> None:
        """Put away the run of a trial that was cut off and will be run again."""
        self.client.set_terminated(run.info.run_id, "KILLED")
        self.client.delete_run(run.info.run_id)

    def start(self, name: str, params: Mapping[str, Any], tags: Mapping[str, Any]) -> str:
        own = {metric_name(key): str(tag)[:5000] for key, tag in tags.items()}
        tags = self._tags | {PARENT_TAG: self.run_id} | own
        run_id = self.client.create_run(self.experiment_id, None, tags, name).info.run_id
        self.log(run_id, params=params)
        return run_id

    def log(
        self,
        run_id: str,
        metrics: Metrics = (),
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        with self._unless_deleted(run_id):
            self.client.log_batch(
                run_id,
                [Metric(metric_name(name), value, now, step) for name, value, step in metrics],
                [Param(metric_name(name), str(value)) for name, value in (params or {}).items()],
                [RunTag(metric_name(name), str(tag)[:5000]) for name, tag in (tags or {}).items()],
            )

    def end(self, run_id: str, status: str = "FINISHED") -> None:
        with self._unless_deleted(run_id):
            self.client.set_terminated(run_id, status)

    def close(self, status: str) -> None:
        for run in self.children("attributes.status = 'RUNNING'"):
            self.end(run.info.run_id, "KILLED")
        self.end(self.run_id, status)

    def is_active(self, run_id: str) -> bool:
        from mlflow.exceptions import MlflowException

        try:
            return self.client.get_run(run_id).info.lifecycle_stage == "active"
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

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
        names = (task if number == 1 else f"{task} ({number})" for number in count(1))
        found = (self._experiment_named(name, home) for name in names)
        return next(own.experiment_id for own in found if own.lifecycle_stage == "active")

    def _experiment_named(self, name: str, home: Home) -> Any:
        from mlflow.exceptions import MlflowException

        if (experiment := self.client.get_experiment_by_name(name)) is not None:
            return experiment
        location = None if keeps_artifacts() else f"{artifact_root(home)}/{file_name(name)}"
        try:
            # The tag opens MLflow's UI on runs and not on traces.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            self.client.create_experiment(name, location, kind)
        except MlflowException:  # another study may just have made it
            if self.client.get_experiment_by_name(name) is None:
                raise
        return self.client.get_experiment_by_name(name)


def metric_name(name: str) -> str:
    """A key that MLflow accepts, though it holds a user's text. Where characters had to go, a
    digest keeps it apart from the keys of similar texts."""
    parts = (re.sub(r"[^\w .-]|^\.|^$", "_", part) for part in name.split("/"))
    safe = "/".join(parts)[:240]
    return safe if safe == name else f"{safe}-{digest([name])[:6]}"


def curve_metrics(curve: Curve, metric: str, *, folds: int, first: int = 0) -> Metrics:
    """The curve's points from `first` on, with the epoch as the step."""
    epoch = 0
    for index, point in enumerate(curve):
        epoch = epoch + 1 if index and point.fold == curve[index - 1].fold else 1
        group = "epoch" if folds == 1 else f"fold_{point.fold + 1}"
        values = {f"dev_{metric}": point.score, "loss": point.loss, "rate": point.learning_rate}
        if index >= first:
            yield from ((f"{group}/{k}", v, epoch) for k, v in values.items() if v is not None)
