"""Logging to MLflow: an experiment for a task, a parent run for a study, a child for a trial."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from eartune.data_io.errors import InputError
from eartune.search.checkpoints import versions
from eartune.search.home import Home, file_name
from eartune.search.mlflow_store import artifact_root, open_client, server_uri
from eartune.search.plan import Plan, digest
from eartune.search.pruning import Curve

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
        tags = self._tags | {PARENT_TAG: self.run_id} | {key: str(tag) for key, tag in tags.items()}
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
        self.client.log_batch(
            run_id,
            [Metric(metric_name(name), value, now, step) for name, value, step in metrics],
            [Param(name, str(value)) for name, value in (params or {}).items()],
            [RunTag(name, str(value)[:5000]) for name, value in (tags or {}).items()],
        )

    def end(self, run_id: str, status: str = "FINISHED") -> None:
        self.client.set_terminated(run_id, status)

    def _runs(self, condition: str) -> list[Any]:
        page = self.client.search_runs([self.experiment_id], condition)
        runs = list(page)
        while page.token:
            page = self.client.search_runs([self.experiment_id], condition, page_token=page.token)
            runs += page
        return runs

    def _experiment(self, task: str, home: Home) -> str:
        from mlflow.exceptions import MlflowException

        if (experiment := self.client.get_experiment_by_name(task)) is None:
            location = None if server_uri() else f"{artifact_root(home)}/{file_name(task)}"
            try:
                # The tag opens MLflow's UI on runs and not on traces.
                kind = {"mlflow.experimentKind": "custom_model_development"}
                return self.client.create_experiment(task, location, kind)
            except MlflowException:  # another study may just have made it
                if (experiment := self.client.get_experiment_by_name(task)) is None:
                    raise
        if experiment.lifecycle_stage != "active":
            raise InputError(
                f"the MLflow experiment {task} is deleted: restore it, or rename the task"
            )
        return experiment.experiment_id


def metric_name(name: str) -> str:
    """A name that MLflow accepts, though it holds a corpus's."""
    return name.replace("+", "_").replace("..", "_")


def curve_metrics(curve: Curve, metric: str, *, folds: int, first: int = 0) -> Metrics:
    """The curve's points from `first` on, with the epoch as the step."""
    epoch = 0
    for index, point in enumerate(curve):
        epoch = epoch + 1 if index and point.fold == curve[index - 1].fold else 1
        group = "epoch" if folds == 1 else f"fold_{point.fold + 1}"
        values = {f"dev_{metric}": point.score, "loss": point.loss, "rate": point.learning_rate}
        if index >= first:
            yield from ((f"{group}/{k}", v, epoch) for k, v in values.items() if v is not None)
