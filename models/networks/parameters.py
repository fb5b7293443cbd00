"""The parameters that network families share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from eartune.features.parameters import Count, Domain, Parameter, Params, Positive, Range, Share
from eartune.models.mixup import mixup_parameters

Width = Annotated[int, Field(ge=1, le=16_384)]
Depth = Annotated[int, Field(ge=1, le=16)]


def _follows_dev(params: Params) -> bool:
    return params["schedule"] == "plateau"


TRAINING_PARAMETERS = {
    "learning_rate": Parameter(Positive, Range(3e-4, 1e-2, log=True)),
    **mixup_parameters(k=(0, 1, 2), alpha=Range(0.1, 1.0)),
    "noise": Parameter(
        Annotated[float, Field(ge=0, le=100)], (0.1,), when=lambda params: params["mixup_k"] == 0
    ),
    "dropout": Parameter(Share, Range(0.0, 0.5)),
    "optimizer": Parameter(Literal["adam", "adagrad"], ("adam",)),
    "batch_size": Parameter(Annotated[int, Field(ge=2, le=8192)], (32,)),
    "balance": Parameter(bool, (True,)),
    "epochs": Parameter(Count, (30,)),
    "schedule": Parameter(Literal["plateau", "cosine"], ("plateau",), earlier="plateau"),
    "patience": Parameter(Count, (8,), when=_follows_dev),
    "drop_after": Parameter(Count | Literal["auto"], ("auto",), when=_follows_dev),
}
WINDOW_PARAMETERS = {
    "window": Parameter(Annotated[float, Field(ge=0.01, le=120)], (1.0, 2.0)),
    "crops": Parameter(Literal["random", "sliding"], ("random",)),
}


def layer_parameters(*, depth: Domain, width: Domain) -> dict[str, Parameter]:
    """The parameters of a stack of layers, with these default domains."""
    return {
        "depth": Parameter(Depth, depth),
        "same_width": Parameter(bool, (False,)),
        "width": Parameter(Width, width, per_layer=True),
    }


def layer_widths(params: Params) -> list[int]:
    """The width of each layer of a stack that `layer_parameters` describes.

    >>> layer_widths({"depth": 2, "width_1": 64, "width_2": 32})
    [64, 32]
    """
    return [params[f"width_{layer}"] for layer in range(1, params["depth"] + 1)]


def with_defaults(parameters: Mapping[str, Parameter], **domains: Domain) -> dict[str, Parameter]:
    """The same parameters, with other default domains for those that are named.

    >>> with_defaults(WINDOW_PARAMETERS, window=(4.0,))["window"].default
    (4.0,)
    """
    changed = {name: replace(parameters[name], default=domain) for name, domain in domains.items()}
    return {**parameters, **changed}
