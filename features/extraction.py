"""Getting a corpus's features: from the cache, or extracted into it on all workers."""

import os
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from eartune.data_io.audio.signals import read_clip, resample
from eartune.data_io.corpora.survey import clip_key
from eartune.data_io.corpus import Clip, Corpus, Floats, Indices
from eartune.data_io.errors import EartuneError, InputError, raise_problems
from eartune.features.cache import Entry, Store, rows_of
from eartune.features.extractor import Extractor
from eartune.features.rows import Rows
from eartune.features.sets import FROM_WORDS, Frontend, kind_of, output_name
from eartune.features.words import Texts

Progress = Callable[[int, int], None]
# Few enough that the workers finish together, enough that sending them costs nothing.
CLIPS_TO_A_TASK = 8


@dataclass(frozen=True)
class Features:
    """What was extracted for some examples: for each numeric set, `Rows` for each clip of one."""

    numeric: Mapping[str, tuple[Rows, ...]]
    texts: Texts
    count: int

    def __len__(self) -> int:
        return self.count

    def take(self, rows: Indices) -> Self:
        numeric = {
            name: tuple(side.take(rows) for side in sides) for name, sides in self.numeric.items()
        }
        texts = [self.texts[row] for row in rows] if self.texts else []
        return type(self)(numeric, texts, len(rows))


class Extraction:
    """The features of some corpora. Making one looks in the cache; `start` and `finish` do the
    rest, so that the caller can get on with other things in between."""

    def __init__(self, corpora: Sequence[Corpus], frontend: Frontend) -> None:
        self._corpora, self._frontend = corpora, frontend
        self._given = [given_features(corpus, frontend) for corpus in corpora]
        self._stores: dict[str, Store] = {}
        self._entries: dict[str, dict[str, Entry]] = {}
        self._missing: dict[Extractor, dict[str, Clip]] = {}
        for name in frontend.audio_sets:
            clips = {
                key: clip
                for corpus, given in zip(corpora, self._given, strict=True)
                if name not in given
                for example in corpus.examples[["clip_keys", "clips"]].itertuples(index=False)
                for key, clip in zip(*example, strict=True)
            }
            if clips:
                self._look_up(name, clips)
        missed = {key for clips in self._missing.values() for key in clips}
        self.misses = sum(
            not missed.isdisjoint(keys) for corpus in corpora for keys in corpus.examples.clip_keys
        )
        """How many examples missed the cache."""
        self._done: Iterator[tuple[str, int]] = (_extract(*task) for task in self._tasks())

    def _look_up(self, name: str, clips: Mapping[str, Clip]) -> None:
        extractor = self._frontend.extractor(name)
        extractor.prepare()
        self._stores[name] = Store.of(extractor, output_name(name))
        self._entries[name] = found = self._stores[name].find(clips)
        if missing := {key: clip for key, clip in clips.items() if key not in found}:
            self._missing.setdefault(extractor, {}).update(missing)

    def _tasks(self) -> Iterator[tuple[Extractor, dict[str, Store], list[tuple[str, Clip]], str]]:
        job = uuid.uuid4().hex[:12]
        for extractor, missing in self._missing.items():
            # Every set of the pass is kept: the next study may want the descriptors.
            stores = {name: Store.of(extractor, name) for name in extractor.outputs()}
            clips = list(missing.items())
            for first in range(0, len(clips), CLIPS_TO_A_TASK):
                yield extractor, stores, clips[first : first + CLIPS_TO_A_TASK], job

    def start(self, executor: Executor) -> None:
        """Hand the missing clips to workers; without this, `finish` extracts them itself."""
        futures = [executor.submit(_extract, *task) for task in self._tasks()]
        self._done = (future.result() for future in as_completed(futures))

    def finish(self, progress: Progress | None = None) -> list[Features]:
        total, done = sum(map(len, self._missing.values())), 0
        writers = set[str]()
        for writer, count in self._done:
            writers.add(writer)
            done += count
            if progress:
                progress(done, total)
        for name, entries in self._entries.items():
            wanted = self._missing.get(self._frontend.extractor(name), {}).keys() - entries.keys()
            if wanted:
                entries.update(self._stores[name].find(wanted, writers))
            if wanted - entries.keys():
                raise EartuneError(f"features vanished from {self._stores[name].folder}: run again")
        return list(map(self._features, self._corpora, self._given))

    def _features(self, corpus: Corpus, given: dict[str, tuple[Rows, ...]]) -> Features:
        sides = list(zip(*corpus.examples["clip_keys"], strict=True))
        cached = {
            name: tuple(rows_of(keys, entries) for keys in sides)
            for name, entries in self._entries.items()
            if name not in given
        }
        has_words = any(name in FROM_WORDS for name in self._frontend.sets)
        texts = corpus.examples["texts"].tolist() if has_words else []
        return Features(given | cached, texts, len(corpus))


def features_of_signals(signals: Sequence[tuple[Floats, int]], frontend: Frontend) -> Features:
    """The features of utterances held in memory with their rates. Nothing is cached."""
    if others := [name for name in frontend.sets if name not in frontend.audio_sets]:
        raise InputError(f"this model needs {' and '.join(others)}, which audio alone cannot give")
    extractors = {name: frontend.extractor(name) for name in frontend.sets}
    passes = {
        extractor: [
            extractor.extract(resample(signal, rate, extractor.sample_rate))
            for signal, rate in signals
        ]
        for extractor in set(extractors.values())
    }
    numeric = {
        name: (Rows.of([sets[output_name(name)] for sets in passes[extractor]]),)
        for name, extractor in extractors.items()
    }
    return Features(numeric, [], len(signals))


def _extract(
    extractor: Extractor, stores: Mapping[str, Store], clips: Sequence[tuple[str, Clip]], job: str
) -> tuple[str, int]:
    """Says whose shards it wrote to, and how many clips."""
    writer = f"{job}-{_PROCESS}-{os.getpid()}-{threading.get_native_id()}"
    for key, clip in clips:
        signal, rate = read_clip(clip)
        if clip_key(signal, rate) != key:  # or the cache would hold its features under the old key
            raise InputError(f"{clip.file} has changed since the command began: run it again")
        signal = resample(signal, rate, extractor.sample_rate)
        for name, matrix in extractor.extract(signal).items():
            stores[name].append(writer, key, matrix)
    return writer, len(clips)


_PROCESS = uuid.uuid4().hex[:8]  # process ids repeat across the hosts of a cluster


def given_features(corpus: Corpus, frontend: Frontend) -> dict[str, tuple[Rows, ...]]:
    """The sets that the corpus's own columns hold; an error if it cannot give one of the rest."""
    clips, texts = (len(corpus.examples[column].iloc[0]) for column in ("clips", "texts"))
    given: dict[str, tuple[Rows, ...]] = {}
    problems: list[tuple[int | str | None, str]] = []
    for name in frontend.sets:
        if name == "table":
            if not frontend.table:
                problems.append((None, "the features `table` need a corpus given as `table`"))
            elif absent := [column for column in frontend.table if column not in corpus.values]:
                problems.append((None, f"feature columns are missing: {', '.join(absent[:10])}"))
            else:
                given[name] = _as_rows(corpus.values[list(frontend.table)])
        elif name in FROM_WORDS:
            if texts != frontend.sides:
                problems.append((None, f"the features `{name}` need a `text` column, or `words`"))
        elif (own := _own_columns(corpus, name, frontend, problems)) is not None:
            given[name] = _as_rows(own)
        elif clips != frontend.sides:
            needs = "an audio `file` column" if frontend.sides == 1 else "overlaps and `recordings`"
            problems.append((None, f"the features `{name}` need {needs}"))
        elif clips > 1 and kind_of(name) == "frames":
            problems.append((None, f"overlaps need one vector a clip, but `{name}` has frames"))
    raise_problems(corpus.source, problems)
    return given


def _own_columns(
    corpus: Corpus, name: str, frontend: Frontend, problems: list[tuple[int | str | None, str]]
) -> pd.DataFrame | None:
    """The user's own values for a set, where its extractor accepts them and they are there."""
    if not frontend.extractor(name).accepts_columns:
        return None
    names = frontend.names(name)
    cells = corpus.columns.rename(columns=lambda header: "_".join(header.casefold().split()))
    absent = [column for column in names if column not in cells]
    if absent == names:
        return None
    problems += [(None, f"`{name}` also needs the column {column}") for column in absent]
    cells = cells.reindex(columns=names, fill_value="0")
    values = cells.apply(lambda text: pd.to_numeric(text.str.replace(",", "."), errors="coerce"))
    for row, column in zip(*np.nonzero(~np.isfinite(values.to_numpy(float))), strict=True):
        text = f"{names[column]} should be a number, not {cells.iat[row, column]!r}"
        problems.append((int(corpus.examples["row"].iat[row]), text))
    return values


def _as_rows(table: pd.DataFrame) -> tuple[Rows, ...]:
    return (Rows.of(list(table.to_numpy(np.float32)[:, np.newaxis])),)
