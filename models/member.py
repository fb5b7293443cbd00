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
from eartune.models.scaling import unscaled
from eartune.models.tasks.task import Calibration, Task


@dataclass(frozen=True, repr=False)
class Member:
    """One of the models whose predictions a classifier averages: one fold of one trial."""

    family: str
    params: dict[str, Any]
    classes: int
    preprocessor: Preprocessor
    weights: Weights
    calibration: Calibration | None = None
    share: float = 1.0
    """How much this member counts in the average, relative to the others."""
    scaling: Floats | None = None
    """For regression, a row of the training targets' centres above a row of their spreads."""
    fold: int | None = None
    """The fold whose dev examples it was not trained on; None where that is not known."""
    fold_weights: Sequence[Weights] = ()
    """For a member that was trained on all folds at once, its weights without each fold."""

    def predict(self, features: Features, task: Task) -> Floats:
        """The calibrated predictions for these examples."""
        if task not in self._predictors:
            family = find_family(self.family, task)
            params = self.completed_params()
            self._predictors[task] = family.predictor(self.weights, params, self.classes)
        predictions = self._predictors[task](self.preprocessor(features))
        predictions = unscaled(predictions, self.scaling)
        if self.calibration is None:
            return predictions
        return task.calibrate(predictions, self.calibration)

    def completed_params(self) -> dict[str, Any]:
        """Its parameters, with those that were added after it was trained."""
        return Recipe(self.family, self.preprocessor.sets, self.params).completed().params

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
