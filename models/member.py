"""One trained model, with all that was fitted for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.extraction import Features
from eartune.features.preprocessing import Preprocessor
from eartune.models.family import Predictor, Weights, find_family
from eartune.models.recipe import Recipe
from eartune.models.tasks.task import Task


@dataclass(frozen=True, repr=False)
class Member:
    """One of the models whose predictions a classifier averages: one fold of one trial."""

    family: str
    params: dict[str, Any]
    classes: int
    preprocessor: Preprocessor
    weights: Weights
    temperature: float = 1.0
    """The task's calibration."""
    share: float = 1.0
    """How much this member counts in the average, relative to the others."""

    def predict(self, features: Features, task: Task) -> Floats:
        """The calibrated predictions for these examples."""
        if task not in self._predictors:
            recipe = Recipe(self.family, self.preprocessor.sets, self.params).completed()
            family = find_family(self.family, task)
            self._predictors[task] = family.predictor(self.weights, recipe.params, self.classes)
        predictions = self._predictors[task](self.preprocessor(features))
        return task.calibrate(predictions, self.temperature)

    @cached_property
    def _predictors(self) -> dict[Task, Predictor]:
        """Building a network takes far longer than using it, so it is done once."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_predictors"}


def mean_predictions(members: Sequence[Member], features: Features, task: Task) -> Floats:
    """The members' predictions, averaged by their shares."""
    predictions = [member.predict(features, task) for member in members]
    shares = np.array([member.share for member in members], np.float32)
    return np.average(predictions, axis=0, weights=shares)
