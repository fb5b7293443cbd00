"""From a study's `model`, `features` and `space` to its search space."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from eartune.data_io.errors import InputError, suggestion
from eartune.features.parameters import Domain, Parameter
from eartune.features.sets import kind_of
from eartune.models.family import FAMILIES, find_family
from eartune.models.recipe import AUGMENT, NO_AUGMENTATION, Sets, declared_parameters
from eartune.search.study.auto import auto_families
from eartune.search.study.domains import read_domain
from eartune.search.study.settings import AUTO, Problems, Study, complaint, key_name, plain
from eartune.search.study.space import Space


def space_of(study: Study, default_features: Sets | None, problems: Problems) -> Space:
    """`default_features` are the corpus's own, for vector models. Faults go into `problems`."""
    given = {plain(key): value for key, value in study.space.items()}
    features = _feature_choices(study, given.pop("features", None), default_features, problems)
    declared = {
        model: declared_parameters(model, choices) | {"augment": AUGMENT}
        for model, choices in features.items()
    }
    if study.augment and study.augment.kinds != NO_AUGMENTATION:
        given = {"augment": study.augment.kinds} | given
    stated: dict[str, dict[str, Domain]] = {model: {} for model in features}
    if not features:
        return Space(features, stated)
    for where, key, value, models in _entries(given, list(features)):
        matches = {model: _lookup(key, declared[model]) for model in models}
        if not any(matches.values()):
            problems.append((where, _no_such_parameter(key, models, declared)))
        try:
            for model, match in matches.items():
                if match:
                    name, parameter = match
                    stated[model][name] = read_domain(value, parameter)
        except ValidationError as error:
            for detail in error.errors():
                problems.append((".".join([where, *map(str, detail["loc"])]), complaint(detail)))
        except InputError as error:
            problems.append((where, str(error)))
    return Space(features, stated, is_auto=AUTO in study.model)


def _entries(
    given: Mapping[str, Any], models: list[str]
) -> Iterator[tuple[str, str, Any, list[str]]]:
    """Each entry's place, key, value and families. A family's own come last, so that they win."""
    nested = [model for model in models if isinstance(given.get(model), dict)]
    for key, value in given.items():
        if key not in nested:
            yield f"space.{key}", key, value, models
    for model in nested:
        for key, value in given[model].items():
            yield f"space.{model}.{key}", key, value, [model]


def _lookup(key: str, declared: Mapping[str, Parameter]) -> tuple[str, Parameter] | None:
    """The parameter that a key means in any letter case, such as `width` for `Width_2`."""
    spellings = {name.lower(): name for name in declared}
    if name := spellings.get(key_name(key)):
        return name, declared[name]
    stem, _, layer = key_name(key).rpartition("_")
    if layer.isdecimal() and int(layer) and stem in declared and declared[stem].per_layer:
        return f"{stem}_{int(layer)}", declared[stem]
    return None


def _no_such_parameter(
    key: str, models: Sequence[str], declared: Mapping[str, Mapping[str, Parameter]]
) -> str:
    known = {name for model in models for name in declared[model]}
    owners = [name for name in FAMILIES if _lookup(key, find_family(name).parameters)]
    hint = f", only of {', '.join(owners)}" if owners else suggestion(key, known)
    return f"is no parameter of {' or '.join(models)}{hint}"


def _feature_choices(
    study: Study, searched: Any, default: Sets | None, problems: Problems
) -> dict[str, list[Sets]]:
    """For each family, the given feature sets that it can read, or else its default."""
    if searched is not None and study.features:
        problems.append(("features", "is given under `space` too: keep one of the two"))
    listed = searched if isinstance(searched, list | tuple) else [searched or study.features]
    given = [tuple(dict.fromkeys(_set_names(choice))) for choice in listed if choice]
    where = "space.features" if searched else "features"
    try:
        kinds = {sets: _kind(sets) for sets in given}
    except InputError as error:
        problems.append((where, str(error)))
        kinds = {}
    choices = {}
    for model in study.model:
        if model == AUTO:
            choices.update(auto_families(list(kinds), default))
            continue
        try:
            family = find_family(model)
        except InputError as error:
            problems.append(("model", str(error)))
            continue
        readable = [
            sets for sets, kind in kinds.items() if kind == family.reads and family.can_read(sets)
        ]
        fallback = default if default and family.reads == "vectors" else (family.default_features,)
        choices.setdefault(model, readable or [fallback])
    for sets, kind in kinds.items():
        if choices and not any(sets in readable for readable in choices.values()):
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
