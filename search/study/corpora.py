"""Reading a study's corpora, and dividing them into parts and folds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from eartune.data_io.checks.guard import Identities, guard
from eartune.data_io.corpora.sources import CorpusSource, load_corpus
from eartune.data_io.corpora.survey import survey
from eartune.data_io.corpus import Corpus, Indices, Kind
from eartune.data_io.errors import InputError, some, suggestion
from eartune.data_io.splits.folds import Fold, grouped_folds, most_folds
from eartune.data_io.splits.grouping import UNLINKED
from eartune.data_io.splits.identity import known_spellings
from eartune.data_io.splits.memory import SplitMemory
from eartune.data_io.splits.parts import Split, split_as_first_release, split_corpora
from eartune.data_io.tables.spelling import respell
from eartune.features.cache import cache_folder
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.kinds import TASKS
from eartune.models.tasks.task import Task
from eartune.search.messages.progress import progress
from eartune.search.storage.home import Home, file_name
from eartune.search.study.settings import Study

Folds = Sequence[Fold]


def read_and_split(
    study: Study, home: Home, format_1_classes: Sequence[str] | None = None
) -> tuple[Task, list[Corpus], list[Split]]:
    """The study's task, its corpora and their splits, or one error with all their problems.

    The home remembers each split, so that no speaker changes part when a file is edited. A study
    that was begun in format 1 gives the classes that it had. It keeps those, even if they look like
    measurements or placeholders, and it keeps the splits that it made for each corpus alone.
    """
    errors = []
    corpora = []
    for name, source in study.corpora.items():
        try:
            corpus = read(
                name,
                source,
                study.classes,
                known_classes=format_1_classes or (),
                kind=study.kind,
                decide_by=study.decide_by,
            )
            corpora.append(with_known_spellings(corpus, split_memory(home, name).speakers))
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    task, corpora = TASKS[study.kind].from_corpora(corpora, study.classes or format_1_classes)
    if isinstance(task, Classification):
        task = _with_positive_class(task, study)

    home.create()
    with home.lock("splits"):
        stored = {name: home.read(_memory_file(name)) for name in study.corpora}
        memories = [SplitMemory.from_dict(content) for content in stored.values()]
        is_split_alone = format_1_classes and len(corpora) > 1
        split = split_as_first_release if is_split_alone else split_corpora
        splits = split(corpora, list(study.corpora.values()), memories)
        for name, memory in zip(stored, memories, strict=True):
            if memory.to_dict() != stored[name]:
                home.write(_memory_file(name), memory.to_dict())
    return task, corpora, splits


def _with_positive_class(task: Classification, study: Study) -> Classification:
    if len(task.names) > 2 and (study.threshold or study.positive):
        key = "threshold" if study.threshold else "positive"
        raise InputError(
            f"`{key}` needs two classes, but there are {len(task.names)}: {some(task.names)}. "
            "Keep two with `classes`, or merge them with `labels`."
        )
    if study.positive is None:
        return task
    (positive,) = respell(pd.Series([study.positive]), task.names)
    if positive not in task.names:
        raise InputError(f"positive: {positive} is no class{suggestion(positive, task.names)}")
    return replace(task, positive=positive)


def folds_of(corpora: Sequence[Corpus], splits: Sequence[Split], count: int) -> list[Folds]:
    """For each corpus, the rows that each fold trains on and is scored on."""
    folds: list[Folds] = [[(split.train, split.dev)] for split in splits]
    if count > 1:
        pools = [split.grouping.take(split.train_and_dev) for split in splits]
        folds = list(grouped_folds(pools, count))
    tests = {index: split.test for index, split in enumerate(splits)}
    guard_folds(corpora, splits, dict(enumerate(folds)), tests)
    return folds


def most_search_folds(splits: Sequence[Split], limit: int) -> int:
    """How many folds, up to `limit`, the train and dev parts of all these corpora allow."""
    return most_folds([split.grouping.take(split.train_and_dev) for split in splits], limit)


def guard_folds(
    corpora: Sequence[Corpus],
    splits: Sequence[Split],
    training: Mapping[int, Folds],
    held: Mapping[int, Indices],
) -> None:
    """Refuse a search, or an experiment's cell, that would be scored on what it learns from.

    Each fold's scored rows are checked against that fold's training rows of every corpus, and the
    `held` rows against all that the folds use. Both are keyed by the corpus's place in the study.
    """

    def check(scored: Mapping[int, Indices], used: Iterable[tuple[int, Indices]]) -> None:
        used_identities = _identities(
            [splits[index].grouping.table.loc[rows] for index, rows in used]
        )
        for index, rows in scored.items():
            split = splits[index]
            advice = None if split.speaker_dependent else "No score would be speaker-independent."
            identities = _identities([split.grouping.table.loc[rows]])
            guard(corpora[index], identities, used_identities, model="a trial", advice=advice)

    for folds in zip(*training.values(), strict=True):
        fitted = [(index, fit) for index, (fit, _) in zip(training, folds, strict=True)]
        check({index: dev for index, (_, dev) in zip(training, folds, strict=True)}, fitted)
    # Every fold divides the same rows, so the first one names them all.
    check(held, [(index, rows) for index, folds in training.items() for rows in folds[0]])


def read(
    name: str,
    source: CorpusSource,
    classes: Sequence[str] | None = None,
    *,
    known_classes: Sequence[str] = (),
    labelled: bool = True,
    kind: Kind = "classification",
    decide_by: str | None = None,
) -> Corpus:
    """Call `load_corpus` with the cache's memory of clips, and show its progress."""
    with progress(f"Reading {name}") as update:
        return load_corpus(
            name,
            source,
            cache_folder(),
            classes=classes,
            known_classes=known_classes,
            labelled=labelled,
            kind=kind,
            decide_by=decide_by,
            progress=update,
        )


def with_known_spellings(corpus: Corpus, known: Iterable[str]) -> Corpus:
    """The corpus with its speakers spelt as before, should a spreadsheet have made 09 into 9."""
    speakers = corpus.examples["group"]
    spellings = known_spellings(speakers.unique(), known)
    if not spellings:
        return corpus
    examples = corpus.examples.assign(group=speakers.map(spellings).fillna(speakers))
    if corpus.unit == "dialogue":
        return replace(corpus, examples=examples)
    # The key of an example without audio depends on its speaker, so keys are made again.
    return survey(replace(corpus, examples=examples.drop(columns="key")), cache_folder())


def split_memory(home: Home, corpus: str) -> SplitMemory:
    """What the home remembers of the split of the corpus of this name."""
    return SplitMemory.from_dict(home.read(_memory_file(corpus)))


def _memory_file(corpus: str) -> str:
    return f"splits/{file_name(corpus)}.json"


def _identities(tables: Sequence[pd.DataFrame]) -> Identities:
    table = pd.concat(tables)
    examples = table["example"]
    people = table["person"]
    return Identities(examples[examples != UNLINKED], people[people != UNLINKED])
