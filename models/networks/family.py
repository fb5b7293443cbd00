"""The base of every Keras family: a subclass gives its parameters and its layers."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from eartune.features.inputs import Inputs
from eartune.features.parameters import (
    Count,
    Domain,
    Parameter,
    Params,
    Positive,
    Range,
    Share,
)
from eartune.models.family import Epoch, Family, Fit, Predictor, TrainingData, Weights
from eartune.models.mixup import mixup_parameters

Width = Annotated[int, Field(ge=1, le=16_384)]
Depth = Annotated[int, Field(ge=1, le=16)]

TRAINING_PARAMETERS = {
    "learning_rate": Parameter(Positive, Range(3e-4, 1e-2, log=True)),
    **mixup_parameters(k=(0, 1, 2), alpha=Range(0.1, 1.0)),
    "noise": Parameter(
        Annotated[float, Field(ge=0, le=100)], (0.1,), when=lambda params: not params["mixup_k"]
    ),
    "dropout": Parameter(Share, Range(0.0, 0.5)),
    "optimizer": Parameter(Literal["adam", "adagrad"], ("adam",)),
    "batch_size": Parameter(Annotated[int, Field(ge=2, le=8192)], (32,)),
    "balance": Parameter(bool, (True,)),
    "epochs": Parameter(Count, (30,)),
    "patience": Parameter(Count, (8,)),
    "drop_after": Parameter(Count, (10,)),
}
WINDOW_PARAMETERS = {
    "window": Parameter(Annotated[float, Field(ge=0.01, le=120)], (1.0, 2.0)),
    "crops": Parameter(Literal["random", "sliding"], ("random",)),
}


def layer_parameters(*, depth: Domain, width: Domain) -> dict[str, Parameter]:
    return {
        "depth": Parameter(Depth, depth),
        "same_width": Parameter(bool, (False,)),
        "width": Parameter(Width, width, per_layer=True),
    }


def widths(params: Params) -> list[int]:
    return [params[f"width_{layer}"] for layer in range(1, params["depth"] + 1)]


class Layout(NamedTuple):
    """All that a network's layers may depend on. Trials that share it share a compiled step."""

    shape: tuple[int | None, ...]
    classes: int
    words: int
    settings: tuple[tuple[str, Any], ...]

    @property
    def params(self) -> dict[str, Any]:
        """The family's own parameters; those of training are withheld, so none gets compiled in."""
        return dict(self.settings)


class NetworkFamily(Family):
    @abstractmethod
    def logits(self, inputs: Any, filled: Any, layout: Layout) -> Any:
        """Keras layers from mixed inputs to a logit for each class.

        `filled` is the share of each window that holds speech; the rest is padding.
        """

    def before_mixup(self, inputs: Any, layout: Layout) -> Any:
        """Keras layers that see only real examples; mixup then mixes their outputs."""
        return inputs

    def frames_to_a_step(self, params: Params) -> int:
        """Windows are rounded up to a multiple of this."""
        return 1

    def layout(self, inputs: Inputs, params: Params, classes: int) -> Layout:
        own = self.parameters.keys() - TRAINING_PARAMETERS.keys() - WINDOW_PARAMETERS.keys()
        settings = sorted(
            (name, value) for name, value in params.items() if own & {name, name.rpartition("_")[0]}
        )
        return Layout(inputs.shape, classes, getattr(inputs, "words", 0), tuple(settings))

    def warm_up(self) -> None:
        import eartune.models.networks.training  # noqa: F401

    def fit(
        self, data: TrainingData, params: Params, seed: int, report: Callable[[Epoch], None]
    ) -> Fit:
        from eartune.models.networks.training import train

        return train(self, data, params, seed, report)

    def predictor(self, weights: Weights, params: Params, classes: int) -> Predictor:
        from eartune.models.networks.network import restored

        return restored(self, weights, params, classes)
