"""The settings of one trial."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

Sets = tuple[str, ...]


class Recipe(NamedTuple):
    """All that one trial trains with."""

    model: str
    features: Sets
    params: dict[str, Any]

    def flat(self) -> dict[str, Any]:
        return {"model": self.model, "features": "+".join(self.features), **self.params}

    @classmethod
    def from_flat(cls, flat: Mapping[str, Any]) -> Self:
        params = dict(flat)
        return cls(params.pop("model"), tuple(params.pop("features").split("+")), params)
