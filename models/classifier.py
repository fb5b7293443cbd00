"""The Classifier: all that is needed to go from examples to predictions, for any kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from eartune.data_io.corpus import Floats
from eartune.features.extraction import Features
from eartune.features.sets import Frontend
from eartune.models.familiarity import Familiarity
from eartune.models.member import Member, mean_predictions
from eartune.models.record import Record
from eartune.models.tasks.kinds import restore_task, task_settings
from eartune.models.tasks.task import Task


@dataclass(frozen=True, repr=False)
class Classifier:
    classes: Sequence[str]
    """The names of its outputs: classes, labels or targets."""
    frontend: Frontend
    members: Sequence[Member]
    record: Record
    dev_probabilities: Floats
    """With folds, each comes from the one member that was not trained on that example."""
    familiarity: Familiarity | None = None
    """What its training data were like. Checkpoints and models of format 1 have none."""
    task_settings: Mapping[str, Any] = field(default_factory=dict)
    """The kind of its task, with its thresholds or intervals. Use `task` and `with_task`."""

    @cached_property
    def task(self) -> Task:
        return restore_task(self.classes, self.task_settings)

    def with_task(self, task: Task) -> Self:
        """The classifier with this task, such as one whose thresholds were fitted anew."""
        return replace(self, classes=list(task.names), task_settings=task_settings(task))

    def probabilities(self, features: Features) -> Floats:
        return mean_predictions(self.members, features, self.task)
