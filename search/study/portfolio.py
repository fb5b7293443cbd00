"""The settings with which `model: auto` begins, cheapest first."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eartune.models.recipe import Recipe, Sets

Entry = tuple[str, dict[str, Any]]

PORTFOLIO: list[Entry] = [("ridge", {})]


def portfolio_for(features: Mapping[str, Sequence[Sets]]) -> Iterator[Recipe]:
    """Those entries whose family a study has, each on every feature set that the family may use."""
    for model, params in PORTFOLIO:
        for sets in features.get(model, ()):
            yield Recipe(model, sets, params)
