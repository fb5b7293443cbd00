"""The settings with which `model: auto` begins. They did well on EmoDB and RAVDESS."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eartune.features.parameters import Domain, Range
from eartune.models.recipe import Recipe, Sets

# A model of all of an encoder's extracted layers beats one of any single layer.
ALL_LAYERS: dict[str, Domain] = {"layer": ("all",), "pooling": ("mean+std",)}
AUTO_DOMAINS: dict[str, dict[str, Domain]] = {
    "svm": ALL_LAYERS,
    "dnn": {
        **ALL_LAYERS,
        "schedule": ("cosine",),
        "epochs": (12,),
        "learning_rate": Range(1e-3, 1e-2, log=True),
        "depth": (1,),
        "width": (64, 128, 256),
    },
}
"""Where `model: auto` searches a family otherwise than a study that names the family does."""

NETWORK_COLUMNS = ("learning_rate", "mixup_k", "mixup_alpha", "window", "width_1", "dropout")


def _network(model: str, *values: float | None, **others: Any) -> tuple[str, dict[str, Any]]:
    named = zip(NETWORK_COLUMNS, values, strict=True)
    return model, {name: value for name, value in named if value is not None} | others


# The cheapest come first. What an entry leaves open is drawn at random.
PORTFOLIO = [
    ("ridge", {}),
    ("svm", {"C": 3e-4}),
    _network("dnn", 2e-3, 1, 0.4, None, 128, 0.2),
    _network("attention", 3e-3, 1, 0.4, 2.0, 128, 0.1, projection=128),
    _network("dnn", 6e-3, 2, 1.0, None, 256, 0.2),
    _network("attention", 2e-3, 1, 1.0, 2.0, 128, 0.3, projection=256),
    _network("dnn", 2e-3, 0, None, None, 64, 0.4),
    _network("attention", 3e-3, 1, 2.0, 1.0, 128, 0.2, projection=128),
    _network("attention", 5e-3, 0, None, 4.0, 256, 0.2, projection=128),
    _network("lstm", 5e-3, 1, 0.4, 2.0, 64, 0.2, width_2=64),
]


def portfolio_for(features: Mapping[str, Sequence[Sets]]) -> Iterator[Recipe]:
    """Those entries whose family a study has, each on every feature set that the family may use."""
    for model, params in PORTFOLIO:
        for sets in features.get(model, ()):
            yield Recipe(model, sets, params)
