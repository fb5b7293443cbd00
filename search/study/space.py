"""The search space: the families' and feature sets' defaults, with the study's changes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from eartune.data_io.errors import InputError, suggestion
from eartune.features.parameters import Domain, Parameter, Range, Value
from eartune.features.preprocessing import preprocessing_parameters
from eartune.features.sets import kind_of
from eartune.models.family import FAMILIES, find_family
from eartune.models.recipe import Recipe, Sets
from eartune.search.study.settings import Problems, Study, complaint, key_name, plain

if TYPE_CHECKING:
    import optuna


@dataclass(frozen=True)
class Space:
    features: Mapping[str, Sequence[Sets]]
    """For each family, the feature sets that it may be given."""
    stated: Mapping[str, Mapping[str, Domain]]
    """For each family, the domains that the study gives; the rest take their defaults."""

    @property
    def sets(self) -> list[str]:
        choices = (sets for own in self.features.values() for sets in own)
        return list(dict.fromkeys(name for sets in choices for name in sets))

    def domains(self, model: str) -> dict[str, Domain]:
        defaults = {
            name: one.default for name, one in _declared(model, self.features[model]).items()
        }
        return defaults | dict(self.stated[model])

    def describe(self, *, defaults: bool) -> dict[str, dict[str, Any]]:
        """As JSON, in the study file's notation."""
        return {
            model: {
                name: asdict(domain) if isinstance(domain, Range) else list(domain)
                for name, domain in (self.domains(model) if defaults else stated).items()
            }
            for model, stated in self.stated.items()
        }

    def restored(self, described: Mapping[str, Mapping[str, Any]]) -> Self:
        """With the domains that an earlier run described, whatever the defaults are now."""
        stated = {
            model: {
                name: Range(**domain) if isinstance(domain, dict) else tuple(domain)
                for name, domain in domains.items()
            }
            for model, domains in described.items()
        }
        return replace(self, stated=stated)

    def suggest(self, trial: "optuna.Trial") -> Recipe:
        def draw(name: str, domain: Domain) -> Any:
            if not isinstance(domain, Range):
                return domain[0] if len(domain) == 1 else trial.suggest_categorical(name, domain)
            if isinstance(domain.low, int) and isinstance(domain.high, int):
                return trial.suggest_int(name, domain.low, domain.high, log=domain.log)
            return trial.suggest_float(name, domain.low, domain.high, log=domain.log)

        return self.recipe(draw)

    def recipe(self, draw: Callable[[str, Domain], Any]) -> Recipe:
        """The recipe whose every value `draw` picks, given its name and domain."""
        model = draw("model", tuple(self.features))
        # Optuna wants one domain for a name, and families differ.
        prefix = f"{model}." if len(self.features) > 1 else ""
        joined = draw(f"{prefix}features", tuple("+".join(sets) for sets in self.features[model]))
        sets, params = tuple(joined.split("+")), dict[str, Any]()
        stated = self.stated[model]
        for name, parameter in _declared(model, [sets]).items():
            if parameter.when and not parameter.when(params):
                continue
            domain = stated.get(name, parameter.default)
            if not parameter.per_layer:
                params[name] = draw(prefix + name, domain)
                continue
            layers = [f"{name}_{layer}" for layer in range(1, params["depth"] + 1)]
            if params.get(f"same_{name}"):
                params |= dict.fromkeys(layers, draw(prefix + name, domain))
            else:
                params |= {at: draw(prefix + at, stated.get(at, domain)) for at in layers}
        return Recipe(model, sets, params)


def space_of(study: Study, default_features: Sets | None, problems: Problems) -> Space:
    """`default_features` are the corpus's own, for vector models; faults go into `problems`."""
    given = {plain(key): value for key, value in study.space.items()}
    features = _feature_choices(study, given.pop("features", None), default_features, problems)
    nested = {model: given.pop(model) for model in features if isinstance(given.get(model), dict)}
    stated: dict[str, dict[str, Domain]] = {model: {} for model in features}
    declared = {model: _declared(model, choices) for model, choices in features.items()}
    entries = [(f"space.{key}", key, value, list(features)) for key, value in given.items()]
    for model, own in nested.items():
        entries += [(f"space.{model}.{key}", key, value, [model]) for key, value in own.items()]
    for where, key, value, models in entries if features else ():
        found = {model: at for model in models if (at := _lookup(key, declared[model]))}
        if not found:
            known = {name for model in models for name in declared[model]}
            owners = [name for name in FAMILIES if _lookup(key, find_family(name).parameters)]
            hint = f", only of {', '.join(owners)}" if owners else suggestion(key, known)
            problems.append((where, f"is no parameter of {' or '.join(models)}{hint}"))
        try:
            for model, (name, parameter) in found.items():
                stated[model][name] = _domain(value, parameter)
        except ValidationError as error:
            for detail in error.errors():
                problems.append((".".join([where, *map(str, detail["loc"])]), complaint(detail)))
        except InputError as error:
            problems.append((where, str(error)))
    return Space(features, stated)


def _declared(model: str, choices: Sequence[Sets]) -> dict[str, Parameter]:
    parameters = dict(find_family(model).parameters)
    for sets in choices:
        parameters |= preprocessing_parameters(sets)
    return parameters


def _lookup(key: str, declared: Mapping[str, Parameter]) -> tuple[str, Parameter] | None:
    spellings = {name.lower(): name for name in declared}
    if name := spellings.get(key_name(key)):
        return name, declared[name]
    stem, _, layer = key_name(key).rpartition("_")
    if layer.isdecimal() and int(layer) and stem in declared and declared[stem].per_layer:
        return f"{stem}_{int(layer)}", declared[stem]
    return None


def _feature_choices(
    study: Study, searched: Any, default: Sets | None, problems: Problems
) -> dict[str, list[Sets]]:
    if searched is not None and study.features:
        problems.append(("features", "is given under `space` too: keep one of the two"))
    listed = searched if isinstance(searched, list | tuple) else [searched or study.features]
    given = [tuple(dict.fromkeys(_set_names(choice))) for choice in listed if choice]
    where, choices = "space.features" if searched else "features", {}
    try:
        kinds = {sets: _kind(sets) for sets in given}
    except InputError as error:
        problems.append((where, str(error)))
        kinds = {}
    for model in study.model:
        try:
            family = find_family(model)
        except InputError as error:
            problems.append(("model", str(error)))
            continue
        own = default if default and family.reads == "vectors" else (family.default_features,)
        choices[model] = [sets for sets, kind in kinds.items() if kind == family.reads] or [own]
    for sets, kind in kinds.items():
        if choices and not any(sets in own for own in choices.values()):
            text = f"{'+'.join(sets)} holds {kind}, which {' and '.join(choices)} cannot read"
            problems.append((where, text))
    return choices


def _set_names(choice: Any) -> Iterator[str]:
    for part in choice if isinstance(choice, list | tuple) else [choice]:
        yield from (plain(name.strip()) for name in str(part).split("+"))


def _kind(sets: Sets) -> str:
    kinds = [kind_of(name) for name in sets]
    if len(sets) > 1 and set(kinds) != {"vectors"}:
        raise InputError(f"only sets with one vector a clip can be joined, not {'+'.join(sets)}")
    return kinds[0]


class _Bounds(BaseModel):
    model_config = ConfigDict(extra="forbid")

    low: Any
    high: Any
    log: bool = False


def _domain(given: Any, parameter: Parameter) -> Domain:
    adapter = TypeAdapter(parameter.type)

    def read(value: Any) -> Value:
        if isinstance(value, str) and re.fullmatch(r"\d+,(\d{1,2}|\d{4,})|0,\d+", value):
            value = value.replace(",", ".")
        return adapter.validate_python(plain(value))

    if isinstance(given, Range):
        given = asdict(given)
    if not isinstance(given, Mapping):
        values = given if isinstance(given, list | tuple) else [given]
        if not values:
            raise InputError("needs at least one value")
        return tuple(dict.fromkeys(map(read, values)))
    bounds = _Bounds.model_validate({key_name(key): value for key, value in given.items()})
    low, high = read(bounds.low), read(bounds.high)
    if isinstance(low, bool | str) or isinstance(high, bool | str):
        raise InputError("is not a number, so give a list of choices, not a range")
    if low > high:
        raise InputError(f"low ({low}) is above high ({high})")
    if bounds.log and low <= 0:
        raise InputError(f"a log range needs low above 0, not {low}")
    return (low,) if low == high else Range(low, high, bounds.log)
