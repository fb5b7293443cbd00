"""The kinds of target by name, and a task as a model stores it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, cast

from pydantic import TypeAdapter

from eartune.models.tasks.classification import Classification
from eartune.models.tasks.multilabel import Multilabel
from eartune.models.tasks.regression import Regression
from eartune.models.tasks.task import Task

TASKS: dict[str, type[Task]] = {
    task.kind: task for task in (Classification, Regression, Multilabel)
}


def task_settings(task: Task) -> dict[str, Any]:
    """All of a task but its names, as values that JSON can hold."""
    settings = {"kind": task.kind, **asdict(cast(Any, task))}
    del settings["names"]
    return settings


def restore_task(names: Sequence[str], settings: Mapping[str, Any]) -> Task:
    """The task that `task_settings` described. Without settings, it is plain classification.

    >>> restore_task(["age"], {"kind": "regression", "means": [40.5]})
    Regression(names=('age',), errors=(), means=(40.5,))
    """
    values = {"names": names, **settings}
    task_type = TASKS[values.pop("kind", Classification.kind)]
    return TypeAdapter(task_type).validate_python(values)
