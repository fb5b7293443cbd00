"""From a study to its corpora, splits and space, with every problem found before work starts."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.errors import InputError, raise_problems, suggestion
from eartune.data_io.labels import align_classes
from eartune.data_io.sources import CorpusSource, load_corpus
from eartune.data_io.splits import Split, grouped_folds, most_folds, split_corpus
from eartune.data_io.tables import read_table
from eartune.features.cache import cache_folder
from eartune.features.extraction import Features
from eartune.features.sets import FROM_WORDS, WITHOUT_AUDIO, Frontend, extractor_class, kind_of
from eartune.search.home import Home, file_name
from eartune.search.problem import Material, Problem
from eartune.search.progress import progress
from eartune.search.space import Sets, Space, space_of
from eartune.search.study import Problems, Study, complaint, read_study

Folds = Sequence[tuple[Indices, Indices]]
StudyLike = Study | str | Path
DEFAULT_FOLDS, SMALL_CORPUS = 5, 3000


@dataclass(frozen=True)
class Plan:
    study: Study
    home: Home
    corpora: Sequence[Corpus]
    splits: Sequence[Split]
    space: Space
    frontend: Frontend
    select: frozenset[str] | None

    @property
    def classes(self) -> list[str]:
        return self.corpora[0].classes

    @cached_property
    def fold_count(self) -> int:
        """Small corpora get folds unless the user names a dev part: the top trial on a couple of
        dev speakers is mostly luck (benchmarks/selection.py)."""
        if self.study.folds:
            return self.study.folds
        pools = [np.concatenate([split.train, split.dev]) for split in self.splits]
        if any(split.dev_given for split in self.splits) or sum(map(len, pools)) > SMALL_CORPUS:
            return 1
        return min(DEFAULT_FOLDS, *map(most_folds, self.corpora, pools))

    @property
    def ensemble(self) -> int:
        """How many of the top trials are registered together."""
        return self.study.ensemble_size(len(self.space.features), self.fold_count)

    @cached_property
    def folds(self) -> list[Folds]:
        """For each corpus, the rows that each fold trains on and is scored on."""
        if self.fold_count == 1:
            return [[(split.train, split.dev)] for split in self.splits]
        return [
            grouped_folds(corpus, np.concatenate([split.train, split.dev]), self.fold_count)
            for corpus, split in zip(self.corpora, self.splits, strict=True)
        ]

    def labels(self, corpus: Corpus, rows: Indices) -> Indices:
        return pd.Index(self.classes).get_indexer(corpus.examples["label"].iloc[rows])

    def material(self, corpus: Corpus, features: Features, folds: Folds) -> Material:
        """Just the examples that these folds name."""
        rows = pd.unique(np.concatenate([part for fold in folds for part in fold]))
        place = np.empty(len(corpus), np.intp)
        place[rows] = np.arange(len(rows))
        examples = corpus.examples.iloc[rows]
        return Material(
            corpus.name,
            features.take(rows),
            self.labels(corpus, rows),
            pd.factorize(examples["key" if corpus.unit == "example" else "group"], sort=True)[0],
            [(place[train], place[dev]) for train, dev in folds],
        )

    def problem(self, materials: Sequence[Material]) -> Problem:
        study = self.study
        return Problem(
            materials, self.classes, self.frontend, study.metric, study.target, self.select
        )

    def fingerprint(self, index: int, part: int) -> str:
        """A digest of a corpus's labelled training (0) or dev (1) examples, fold by fold."""
        examples = self.corpora[index].examples
        lines = examples["key"] + "\t" + examples["label"]
        return digest("\n".join(sorted(lines.iloc[fold[part]])) for fold in self.folds[index])


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def make_plan(study: StudyLike, home: Home) -> Plan:
    if isinstance(study, Study):
        source, study, problems = "the study", study.relative_to(Path.cwd()), Problems()
    else:
        source, (study, problems) = str(study), read_study(Path(study))
    errors, corpora, splits = [], [], []
    for name, corpus_source in study.corpora.items():
        try:
            corpus = read(name, corpus_source, study.classes)
            corpora.append(corpus)
            splits.append(_split(corpus, corpus_source, home))
        except InputError as error:
            errors.append(str(error))
    space = space_of(study, _own_features(corpora), problems)
    frontend = _frontend(study, space, corpora, problems)
    try:
        raise_problems(source, problems)
    except InputError as error:
        errors.insert(0, str(error))
    if errors:
        raise InputError("\n".join(errors))
    select = _selection(study.select, frontend) if study.select else None
    return Plan(study, home, align_classes(corpora, study.classes), splits, space, frontend, select)


def read(
    name: str, source: CorpusSource, classes: Sequence[str] | None = None, *, labelled: bool = True
) -> Corpus:
    with progress(f"Reading {name}") as update:
        return load_corpus(
            name, source, cache_folder(), classes=classes, labelled=labelled, progress=update
        )


def _split(corpus: Corpus, source: CorpusSource, home: Home) -> Split:
    """The home remembers a drawn split, so that no speaker changes part when rows are added."""
    name = f"splits/{file_name(corpus.name)}.json"
    home.create()
    with home.lock(name):
        stored = home.read(name)
        split, drawn = split_corpus(corpus, source, stored)
        if drawn != stored:
            home.write(name, drawn)
    return split


def _own_features(corpora: Sequence[Corpus]) -> Sets | None:
    """What a vector model reads by default, where that is not the family's own set."""
    if not corpora:
        return None
    clips, texts = (len(corpora[0].examples[column].iloc[0]) for column in ("clips", "texts"))
    if len(corpora[0].values.columns):
        return ("table",)
    if clips == 1:
        return None
    return ("overlap-acoustic",) * bool(clips) + ("ngrams",) * bool(texts)


def _frontend(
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


def _selection(path: Path, frontend: Frontend) -> frozenset[str]:
    names = read_table(path, {"feature": ["name"]}, required=["feature"]).cells["feature"]
    numeric = (name for name in frontend.sets if name not in FROM_WORDS)
    known = {one for name in numeric if kind_of(name) == "vectors" for one in frontend.names(name)}
    unknown = [(row, f"{name} is not among the study's features") for row, name in names.items()]
    raise_problems(path, [at for at, name in zip(unknown, names, strict=True) if name not in known])
    if names.empty:
        raise InputError(f"{path} names no feature")
    return frozenset(names)
