"""The feature sets that a study extracts, with their settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, raise_problems, suggestion
from eartune.data_io.tables.table import read_table
from eartune.features.sets import FROM_WORDS, WITHOUT_AUDIO, Frontend, extractor_class, kind_of
from eartune.models.recipe import Sets
from eartune.search.study.layers import default_settings
from eartune.search.study.settings import AUTO, Problems, Study, complaint
from eartune.search.study.space import Space


def default_features(corpora: Sequence[Corpus]) -> Sets | None:
    """What a vector model reads by default, unless each example is one clip of audio."""
    if not corpora:
        return None
    first = corpora[0].examples.iloc[0]
    if len(corpora[0].values.columns):
        return ("table",)
    if len(first["clips"]) == 1:
        return None
    sets = []
    if first["clips"]:
        sets.append("overlap-acoustic")
    if first["texts"]:
        sets.append("ngrams")
    return tuple(sets)


def frontend_of(
    study: Study, space: Space, corpora: Sequence[Corpus], problems: Problems
) -> Frontend:
    """Every feature set that a trial may use, with its settings. Faults go into `problems`."""
    used = set()
    sets: dict[str, dict[str, Any]] = {}
    for name in space.sets:
        if name in WITHOUT_AUDIO:
            sets[name] = {}
            continue
        key = settings_key(study, name)
        used.add(key)
        try:
            defaults = {"trim": study.trim} | default_settings(study, name)
            extractor = extractor_class(name)(**defaults | study.extractors.get(key, {}))
            sets[name] = extractor.for_space(space.stated_anywhere).model_dump(mode="json")
        except ValidationError as error:
            problems.extend(_complaints(error, name, key, known=problems))
    for name in study.extractors.keys() - used:
        problems.append((f"extractors.{name}", f"is not in use{suggestion(name, space.sets)}"))
    if not corpora:
        return Frontend(sets=sets)
    first = corpora[0]
    if space.augmentations and all(name in WITHOUT_AUDIO for name in sets):
        problems.append(
            ("augment", "degrades audio, but the study's features do not come from audio")
        )
    table = tuple(first.values.columns) if "table" in sets else ()
    return Frontend(sets=sets, table=table, sides=2 if first.unit == "dialogue" else 1)


def settings_key(study: Study, feature_set: str) -> str:
    """The entry under `extractors` that holds a set's settings.

    With `model: auto`, or for an encoder, one entry serves all the sets of its extractor.
    """
    extractor = extractor_class(feature_set)
    if feature_set not in study.extractors and (AUTO in study.model or extractor.on_demand):
        for sibling in extractor.outputs():
            if sibling in study.extractors:
                return sibling
    return feature_set


def _complaints(error: ValidationError, feature_set: str, key: str, known: Problems) -> Problems:
    found: Problems = []
    for detail in error.errors():
        setting = str(detail["loc"][0]) if detail["loc"] else ""
        text = complaint(detail)
        if detail["type"] == "extra_forbidden":
            settings = extractor_class(feature_set).model_fields
            text = f"is no setting of {key}, which has {', '.join(settings)}"
        found.append((f"extractors.{key}.{setting}".rstrip("."), text))
    return [problem for problem in found if problem not in known]


def read_selection(path: Path, frontend: Frontend) -> frozenset[str]:
    """The features that the study's `select` file names."""
    names = read_table(path, {"feature": ["name"]}, required=["feature"]).cells["feature"]
    known = set()
    for feature_set in frontend.sets:
        if feature_set not in FROM_WORDS and kind_of(feature_set) == "vectors":
            known.update(frontend.names(feature_set))
    unknown = names[~names.isin(known)]
    problems = [(row, f"{name} is not among the study's features") for row, name in unknown.items()]
    raise_problems(path, problems)
    if names.empty:
        raise InputError(f"{path} names no feature")
    return frozenset(names)
