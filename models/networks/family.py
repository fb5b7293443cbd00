"""The base of every Keras family: a subclass gives its parameters and its layers."""

from collections.abc import Callable
from importlib import import_module

from eartune.features.parameters import Params
from eartune.models.family import Epoch, Family, Fit, Predictor, TrainingData, Weights
from eartune.models.networks.architecture import Architecture, Layout
from eartune.models.networks.parameters import TRAINING_PARAMETERS, WINDOW_PARAMETERS

# A user's own family needs nothing but these.
__all__ = ["TRAINING_PARAMETERS", "WINDOW_PARAMETERS", "Layout", "NetworkFamily"]


class NetworkFamily(Architecture, Family):
    """A family of Keras networks, which Eartune trains with mixup and context windows.

    A subclass sets `default_features`, `reads` and `parameters`, and defines `logits`. Its
    parameters include `TRAINING_PARAMETERS`, and also `WINDOW_PARAMETERS` if it reads frames.
    """

    def warm_up(self) -> None:
        import_module("eartune.models.networks.training")

    def fit(
        self, data: TrainingData, params: Params, seed: int, report: Callable[[Epoch], None]
    ) -> Fit:
        from eartune.models.networks.training import train

        return train(self, data, params, seed, report)

    def predictor(self, weights: Weights, params: Params, classes: int) -> Predictor:
        from eartune.models.networks.network import restore_predictor

        return restore_predictor(self, weights, params, classes, self.task.activate)
