"""The feature sets that a study extracts, with their settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, raise_problems, suggestion
from eartune.data_io.tables.table import read_table
from eartune.features.sets import FROM_WORDS, WITHOUT_AUDIO, Frontend, extractor_class, kind_of
from eartune.models.recipe import Sets
from eartune.search.study.settings import Problems, Study, complaint
from eartune.search.study.space import Space


def default_features(corpora: Sequence[Corpus]) -> Sets | None:
    """What a vector model reads by default, where that is not the family's own set."""
    if not corpora:
        return None
    clips, texts = (len(corpora[0].examples[column].iloc[0]) for column in ("clips", "texts"))
    if len(corpora[0].values.columns):
        return ("table",)
    if clips == 1:
        return None
    return ("overlap-acoustic",) * bool(clips) + ("ngrams",) * bool(texts)


def frontend_of(
    study: Study, space: Space, corpora: Sequence[Corpus], problems: Problems
) -> Frontend:
    for name in study.extractors.keys() - (set(space.sets) - WITHOUT_AUDIO.keys()):
        problems.append((f"extractors.{name}", f"is not in use{suggestion(name, space.sets)}"))
    sets: dict[str, dict[str, Any]] = {}
    for name in space.sets:
        try:
            sets[name] = _settings(name, study.extractors.get(name, {}))
        except ValidationError as error:
            for detail in error.errors():
                problems.append((f"extractors.{name}.{detail['loc'][0]}", complaint(detail)))
    if not corpora:
        return Frontend(sets=sets)
    first = corpora[0]
    table = tuple(first.values.columns) if "table" in sets else ()
    return Frontend(sets=sets, table=table, sides=2 if first.unit == "dialogue" else 1)


def _settings(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    return {} if name in WITHOUT_AUDIO else extractor_class(name)(**given).model_dump(mode="json")


def read_selection(path: Path, frontend: Frontend) -> frozenset[str]:
    names = read_table(path, {"feature": ["name"]}, required=["feature"]).cells["feature"]
    numeric = (name for name in frontend.sets if name not in FROM_WORDS)
    known = {one for name in numeric if kind_of(name) == "vectors" for one in frontend.names(name)}
    unknown = [(row, f"{name} is not among the study's features") for row, name in names.items()]
    raise_problems(path, [at for at, name in zip(unknown, names, strict=True) if name not in known])
    if names.empty:
        raise InputError(f"{path} names no feature")
    return frozenset(names)
