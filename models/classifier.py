"""The Classifier: all that is needed to go from examples to probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

from eartune.data_io.corpus import Floats
from eartune.features.extraction import Features
from eartune.features.sets import Frontend
from eartune.models.familiarity import Familiarity
from eartune.models.member import Member, mean_predictions
from eartune.models.record import Record
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.task import Task


@dataclass(frozen=True, repr=False)
class Classifier:
    classes: Sequence[str]
    frontend: Frontend
    members: Sequence[Member]
    record: Record
    dev_probabilities: Floats
    """With folds, each comes from the one member that was not trained on that example."""
    familiarity: Familiarity | None = None
    """What its training data were like. Checkpoints and models of format 1 have none."""

    @property
    def task(self) -> Task:
        return Classification(tuple(self.classes))

    def probabilities(self, features: Features) -> Floats:
        return mean_predictions(self.members, features, self.task)
