"""Reading a study's corpora, and dividing them into parts and folds."""

from collections.abc import Sequence

import numpy as np

from eartune.data_io.corpora.sources import CorpusSource, load_corpus
from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.errors import InputError
from eartune.data_io.splits.parts import Split, grouped_folds, split_corpus
from eartune.features.cache import cache_folder
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.task import Task
from eartune.search.messages.progress import progress
from eartune.search.storage.home import Home, file_name
from eartune.search.study.settings import Study

Folds = Sequence[tuple[Indices, Indices]]


def read_and_split(study: Study, home: Home) -> tuple[Task, list[Corpus], list[Split]]:
    """The study's task, its corpora and their splits, or one error with all their problems."""
    errors, corpora, splits = [], [], []
    for name, source in study.corpora.items():
        try:
            corpus = read(name, source, study.classes)
            corpora.append(corpus)
            splits.append(_split(corpus, source, home))
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    task, corpora = Classification.from_corpora(corpora, study.classes)
    return task, corpora, splits


def folds_of(corpora: Sequence[Corpus], splits: Sequence[Split], count: int) -> list[Folds]:
    """For each corpus, the rows that each fold trains on and is scored on."""
    if count == 1:
        return [[(split.train, split.dev)] for split in splits]
    return [
        grouped_folds(corpus, np.concatenate([split.train, split.dev]), count)
        for corpus, split in zip(corpora, splits, strict=True)
    ]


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
