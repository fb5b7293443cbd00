"""The base of every Keras family: a subclass gives its parameters and its layers."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NamedTuple

from eartune.data_io.corpus import Floats
from eartune.features.inputs import Inputs
from eartune.features.parameters import Params
from eartune.models.family import Epoch, Family, Fit, Predictor, TrainingData, Weights
from eartune.models.networks.architecture import Architecture, Layout
from eartune.models.networks.batches import predict_utterances, window_frames
from eartune.models.networks.parameters import TRAINING_PARAMETERS, WINDOW_PARAMETERS

# A user's own family needs nothing but these.
__all__ = ["TRAINING_PARAMETERS", "WINDOW_PARAMETERS", "Layout", "NetworkFamily"]

Forward = Callable[[Floats, Floats], Floats]
"""From windows, and the share of each that holds speech, to a network's raw outputs."""


class TrainedNetwork(NamedTuple):
    """All that is needed to build a trained network again."""

    weights: Weights
    params: Params
    layout: Layout
    frames: int
    """The length of a window."""


class NetworkFamily(Architecture, Family):
    """A family of Keras networks, which Eartune trains with mixup and context windows.

    A subclass sets `default_features`, `reads` and `parameters`, and defines `logits`. Its
    parameters include `TRAINING_PARAMETERS`, and also `WINDOW_PARAMETERS` if it reads frames.

    >>> class Linear(NetworkFamily):
    ...     default_features = "egemaps"
    ...     reads = "vectors"
    ...     parameters = TRAINING_PARAMETERS
    ...     def logits(self, inputs, filled, layout):
    ...         from keras.layers import Dense
    ...         return Dense(layout.classes)(inputs)
    >>> "learning_rate" in Linear().parameters
    True
    """

    def warm_up(self) -> None:
        import_module("eartune.models.networks.training")

    def fit(
        self, data: TrainingData, params: Params, seed: int, report: Callable[[Epoch], None]
    ) -> Fit:
        from eartune.models.networks.training import train

        return train(self, data, params, seed, report)

    def predictor(self, weights: Weights, params: Params, classes: int) -> Predictor:
        # The network is built when it first sees the shape of its inputs.
        predictors: dict[object, Predictor] = {}

        def predict(inputs: Inputs) -> Floats:
            if inputs.shape not in predictors:
                network = self.restore(weights, params, classes, inputs)
                predictors[inputs.shape] = partial(
                    predict_utterances,
                    self.forward(network),
                    self.task.activate,
                    frames=network.frames,
                    params=network.params,
                )
            return predictors[inputs.shape](inputs)

        return predict

    def restore(
        self, weights: Weights, params: Params, classes: int, inputs: Inputs
    ) -> TrainedNetwork:
        """The network that stored weights stand for, where it reads inputs such as these."""
        params = self.resolve(params, inputs)
        frames = window_frames(inputs, params, self.frames_to_a_step(params))
        return TrainedNetwork(weights, params, self.layout(inputs, params, classes), frames)

    def forward(self, network: TrainedNetwork) -> Forward:
        """The function that runs a trained network."""
        from eartune.models.networks.network import Network

        built = Network(self, network.layout)
        built.set_weights(network.weights)
        return built.logits

    @classmethod
    def needs_keras(cls) -> bool:
        """Whether its trained networks predict in Keras."""
        return True
