"""One trained model, with all that was fitted for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eartune.data_io.corpus import Floats
from eartune.features.extraction import Features
from eartune.features.preprocessing import Preprocessor
from eartune.models.calibration import apply_temperature
from eartune.models.family import Predictor, Weights, find_family


@dataclass(frozen=True, repr=False)
class Member:
    family: str
    params: dict[str, Any]
    classes: int
    preprocessor: Preprocessor
    weights: Weights
    temperature: float = 1.0

    def probabilities(self, features: Features) -> Floats:
        return apply_temperature(self._predictor(self.preprocessor(features)), self.temperature)

    @cached_property
    def _predictor(self) -> Predictor:
        return find_family(self.family).predictor(self.weights, self.params, self.classes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_predictor"}
