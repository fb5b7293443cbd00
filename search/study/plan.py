"""From a study to its corpora, splits and space, with every problem found before work starts."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.errors import InputError, raise_problems
from eartune.data_io.splits.parts import Split, most_folds
from eartune.features.extraction import Features
from eartune.features.sets import Frontend
from eartune.models.search_data import SearchData, TrainingSet
from eartune.models.tasks.task import Task
from eartune.search.storage.home import Home
from eartune.search.study.corpora import Folds, folds_of, read_and_split
from eartune.search.study.frontend import default_features, frontend_of, read_selection
from eartune.search.study.settings import Problems, Study, read_study
from eartune.search.study.space import Space, space_of

StudyLike = Study | str | Path
DEFAULT_FOLDS, SMALL_CORPUS = 5, 3000


@dataclass(frozen=True)
class Plan:
    study: Study
    home: Home
    task: Task
    corpora: Sequence[Corpus]
    splits: Sequence[Split]
    space: Space
    frontend: Frontend
    select: frozenset[str] | None

    @property
    def classes(self) -> list[str]:
        return list(self.task.names)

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
        return folds_of(self.corpora, self.splits, self.fold_count)

    def labels(self, corpus: Corpus, rows: Indices) -> Indices:
        return self.task.targets(corpus)[rows]

    def material(self, corpus: Corpus, features: Features, folds: Folds) -> TrainingSet:
        """Just the examples that these folds name."""
        rows = pd.unique(np.concatenate([part for fold in folds for part in fold]))
        place = np.empty(len(corpus), np.intp)
        place[rows] = np.arange(len(rows))
        examples = corpus.examples.iloc[rows]
        return TrainingSet(
            corpus.name,
            features.take(rows),
            self.labels(corpus, rows),
            pd.factorize(examples["key" if corpus.unit == "example" else "group"], sort=True)[0],
            [(place[train], place[dev]) for train, dev in folds],
        )

    def problem(self, materials: Sequence[TrainingSet]) -> SearchData:
        study = self.study
        return SearchData(
            materials, self.task, self.frontend, study.metric, study.target, self.select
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
    errors: list[str] = []
    corpora: list[Corpus] = []
    try:
        task, corpora, splits = read_and_split(study, home)
    except InputError as error:
        errors.append(str(error))
    space = space_of(study, default_features(corpora), problems)
    frontend = frontend_of(study, space, corpora, problems)
    try:
        raise_problems(source, problems)
    except InputError as error:
        errors.insert(0, str(error))
    if errors:
        raise InputError("\n".join(errors))
    select = read_selection(study.select, frontend) if study.select else None
    return Plan(study, home, task, corpora, splits, space, frontend, select)
