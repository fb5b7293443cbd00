"""Finding a trial's settings in a search space, which need not be the one that it came from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from eartune.features.parameters import Domain, Range, Value
from eartune.models.recipe import NO_AUGMENTATION, Recipe
from eartune.search.study.space import Space


class Placement(NamedTuple):
    """The point of a space that is nearest to some settings."""

    values: dict[str, Value]
    """By the names under which the space draws them. What the settings leave open is absent."""
    domains: dict[str, Domain]
    """The domain of each of those values."""
    is_exact: bool
    """Whether the space holds the settings as they are."""

    @property
    def searched(self) -> dict[str, Value]:
        """Those of the values that the space does not fix."""
        return {name: value for name, value in self.values.items() if _varies(self.domains[name])}


def place(space: Space, params: Mapping[str, Any]) -> Placement:
    """Where a trial with these flat parameters lies in the space, or the nearest that it could."""
    wanted = _comparable(Recipe.from_flat(params))
    values: dict[str, Value] = {}
    domains: dict[str, Domain] = {}

    def draw(name: str, domain: Domain) -> Value:
        parameter = name.rpartition(".")[2]
        # Where all layers have one width, the space draws `width` and the trial has `width_1`.
        value = _nearest(domain, wanted.get(parameter, wanted.get(f"{parameter}_1")))
        if value is None:
            return domain.low if isinstance(domain, Range) else domain[0]
        values[name] = value
        domains[name] = domain
        return value

    is_exact = _comparable(space.recipe(draw)) == wanted
    return Placement(values, domains, is_exact)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _comparable(recipe: Recipe) -> dict[str, Any]:
    """Only the trials of a study that augments have the parameter `augment`."""
    return {"augment": NO_AUGMENTATION} | recipe.flat()


def _nearest(domain: Domain, value: Any) -> Value | None:
    if isinstance(domain, Range):
        return min(max(value, domain.low), domain.high) if is_number(value) else None
    if value in domain:
        return value
    numbers = [choice for choice in domain if is_number(choice)]
    if not is_number(value):
        return None
    return min(numbers, key=lambda choice: abs(choice - value), default=None)


def _varies(domain: Domain) -> bool:
    return isinstance(domain, Range) or len(domain) > 1
