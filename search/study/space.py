"""The search space: the families' and feature sets' defaults, with the study's changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

from eartune.features.parameters import Domain, Range, Value
from eartune.models.recipe import NO_AUGMENTATION, Recipe, Sets, declared_parameters
from eartune.search.study.portfolio import AUTO_DOMAINS, portfolio_for


@dataclass(frozen=True)
class Space:
    """Every recipe that a study may try."""

    features: Mapping[str, Sequence[Sets]]
    """For each family, the feature sets that it may be given."""
    stated: Mapping[str, Mapping[str, Domain]]
    """For each family, the domains that the study gives. The rest take their defaults."""
    is_auto: bool = False
    """Whether the search starts from the portfolio, repeats no trial, and blends its winner."""

    @property
    def sets(self) -> list[str]:
        """Every feature set that some trial may use."""
        names = [name for choices in self.features.values() for sets in choices for name in sets]
        return list(dict.fromkeys(names))

    @property
    def augmentations(self) -> list[str]:
        """Every choice of kinds of augmentation that some trial may train with."""
        choices = self.stated_anywhere.get("augment", ())
        assert not isinstance(choices, Range)
        return [str(kinds) for kinds in dict.fromkeys(choices) if kinds != NO_AUGMENTATION]

    @property
    def stated_anywhere(self) -> dict[str, Domain]:
        """For each parameter, all that the study allows it in any family."""
        merged: dict[str, Domain] = {}
        for domains in self.stated.values():
            for name, domain in domains.items():
                earlier = merged.get(name, ())
                if isinstance(domain, Range):
                    merged[name] = domain
                elif not isinstance(earlier, Range):
                    merged[name] = (*earlier, *domain)
        return merged

    @property
    def is_fixed(self) -> bool:
        """Whether there is only one recipe."""
        drawn: list[Domain] = []

        def draw(name: str, domain: Domain) -> Value:
            drawn.append(domain)
            return domain.low if isinstance(domain, Range) else domain[0]

        self.recipe(draw)
        return all(not isinstance(domain, Range) and len(domain) == 1 for domain in drawn)

    @cached_property
    def portfolio(self) -> list[dict[str, Value]]:
        """The first trials' values, by the names under which `recipe` draws them.

        A value that the study's own space rules out is left to the sampler.
        """
        if not self.is_auto:
            return []
        entries = []
        for model, sets, params in portfolio_for(self.features):
            prefix = self._prefix(model)
            domains = self.domains(model)
            entry: dict[str, Value] = {"model": model, f"{prefix}features": "+".join(sets)}
            for name, value in params.items():
                domain = domains.get(name) or domains.get(name.rpartition("_")[0], ())
                if _allows(domain, value):
                    entry[prefix + name] = value
            entries.append(entry)
        return entries

    def domains(self, model: str) -> dict[str, Domain]:
        """The domain of each of a family's parameters."""
        declared = declared_parameters(model, self.features[model])
        defaults = {name: parameter.default for name, parameter in declared.items()}
        if self.is_auto:
            tuned = AUTO_DOMAINS.get(model, {})
            defaults |= {name: domain for name, domain in tuned.items() if name in declared}
        stated = self.stated[model]
        if "patience" in stated or "drop_after" in stated:
            # These mean something only to the schedule that watches the dev score.
            defaults["schedule"] = ("plateau",)
        return defaults | dict(stated)

    def describe(self, *, defaults: bool) -> dict[str, dict[str, Any]]:
        """As JSON, in the study file's notation."""
        described = {}
        for model, stated in self.stated.items():
            domains = self.domains(model) if defaults else stated
            described[model] = {
                name: asdict(domain) if isinstance(domain, Range) else list(domain)
                for name, domain in domains.items()
            }
        return described

    def restored(self, described: Mapping[str, Mapping[str, Any]]) -> Self:
        """With the domains that an earlier launch described, whatever the defaults are now.

        A parameter that has been added since is fixed to its `earlier` value.
        """
        stated = {}
        for model, stored in described.items():
            declared = declared_parameters(model, self.features[model])
            domains: dict[str, Domain] = {
                name: (parameter.earlier,)
                for name, parameter in declared.items()
                if parameter.earlier is not None
            }
            for name, domain in stored.items():
                domains[name] = Range(**domain) if isinstance(domain, dict) else tuple(domain)
            stated[model] = domains
        return replace(self, stated=stated)

    def recipe(self, draw: Callable[[str, Domain], Any]) -> Recipe:
        """The recipe whose every value `draw` picks, given its name and domain."""
        model = draw("model", tuple(self.features))
        prefix = self._prefix(model)
        choices = tuple("+".join(sets) for sets in self.features[model])
        sets = tuple(draw(f"{prefix}features", choices).split("+"))
        domains = self.domains(model)
        params: dict[str, Any] = {}
        for name, parameter in declared_parameters(model, [sets]).items():
            if parameter.when and not parameter.when(params):
                continue
            domain = domains[name]
            if not parameter.per_layer:
                params[name] = draw(prefix + name, domain)
                continue
            layers = [f"{name}_{layer}" for layer in range(1, params["depth"] + 1)]
            if params.get(f"same_{name}"):
                params |= dict.fromkeys(layers, draw(prefix + name, domain))
            else:
                for layer in layers:
                    params[layer] = draw(prefix + layer, domains.get(layer, domain))
        if "augment" in domains:
            params["augment"] = draw(f"{prefix}augment", domains["augment"])
        return Recipe(model, sets, params)

    def _prefix(self, model: str) -> str:
        """Optuna wants one domain for a name, and the families' domains differ."""
        return f"{model}." if len(self.features) > 1 else ""


def _allows(domain: Domain, value: Value) -> bool:
    if isinstance(domain, Range):
        return not isinstance(value, str) and domain.low <= value <= domain.high
    return value in domain
