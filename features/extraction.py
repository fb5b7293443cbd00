"""Getting a corpus's features: from the cache, or extracted into it on all workers."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpora.survey import clip_key
from eartune.data_io.corpus import Clip, Corpus, Indices
from eartune.data_io.errors import EartuneError, InputError, raise_problems
from eartune.features.cache import Entry, Store, new_job, require_space, rows_of, writer_name
from eartune.features.extractor import Extractor
from eartune.features.pipeline import Signal, extract_signals
from eartune.features.rows import Rows
from eartune.features.sets import FROM_WORDS, Frontend, kind_of, output_name
from eartune.features.words import Texts

Progress = Callable[[int, int], None]
# Few enough that the workers finish together, enough that sending them costs nothing.
CLIPS_TO_A_TASK = 8


@dataclass(frozen=True)
class Features:
    """What was extracted for some examples."""

    numeric: Mapping[str, tuple[Rows, ...]]
    """For each numeric set, the `Rows` of each side: one for utterances, two for overlaps."""
    texts: Texts
    count: int
    frontend: Frontend | None = None
    """The settings with which they were extracted."""

    def __len__(self) -> int:
        return self.count

    def take(self, rows: Indices) -> Self:
        """The features of just these examples, in this order."""
        numeric = {
            name: tuple(side.take(rows) for side in sides) for name, sides in self.numeric.items()
        }
        texts = [self.texts[row] for row in rows] if self.texts else []
        return replace(self, numeric=numeric, texts=texts, count=len(rows))


class _Source(NamedTuple):
    clip: Clip
    seconds: float


class _Task(NamedTuple):
    """A few clips for one worker to extract into these stores."""

    extractor: Extractor
    stores: Mapping[str, Store]
    sources: Mapping[str, _Source]
    job: str

    def disk_bytes(self, widths: Mapping[str, int]) -> int:
        seconds = sum(source.seconds for source in self.sources.values())
        total = 0
        for name, store in self.stores.items():
            rows = len(self.sources)
            if name in self.extractor.frames:
                rows += round(seconds * self.extractor.frame_rate_of(name))
            total += rows * store.row_bytes(widths[name])
        return total


class Extraction:
    """The features of some corpora.

    Making one looks in the cache, and refuses work that would not fit the disk. `start` and
    `finish` do the rest, so that the caller can get on with other things in between.
    """

    def __init__(self, corpora: Sequence[Corpus], frontend: Frontend) -> None:
        self._corpora = corpora
        self._frontend = frontend
        self._given = [given_features(corpus, frontend) for corpus in corpora]
        self._stores: dict[str, Store] = {}
        self._entries: dict[str, dict[str, Entry]] = {}
        self._missing: dict[str, dict[str, _Source]] = {}
        for name in frontend.audio_sets:
            if sources := self._sources(name):
                self._look_up(name, sources)
        missed = {key for sources in self._missing.values() for key in sources}
        self.misses = sum(
            1
            for corpus in corpora
            for keys in corpus.examples.clip_keys
            if not missed.isdisjoint(keys)
        )
        """How many examples missed the cache."""
        self.disk_bytes = 0
        """About how much the cache will grow; less where clips are trimmed."""
        self._tasks: list[_Task] = []
        for extractor in dict.fromkeys(map(frontend.extractor, self._missing)):
            self._plan(extractor)
        for name in self._missing:
            require_space(self._stores[name].folder, self.disk_bytes)
        self._done: Iterator[tuple[str, int]] = map(_extract, self._tasks)

    def _sources(self, name: str) -> dict[str, _Source]:
        return {
            key: _Source(clip, example.seconds)
            for corpus, given in zip(self._corpora, self._given, strict=True)
            if name not in given
            for example in corpus.examples[["clip_keys", "clips", "seconds"]].itertuples()
            for key, clip in zip(example.clip_keys, example.clips, strict=True)
        }

    def _look_up(self, name: str, sources: Mapping[str, _Source]) -> None:
        extractor = self._frontend.extractor(name)
        extractor.prepare()
        self._stores[name] = Store.of(extractor, output_name(name))
        self._entries[name] = found = self._stores[name].find(sources)
        if missing := {key: source for key, source in sources.items() if key not in found}:
            self._missing[name] = missing
            self._stores[name] = self._stores[name].writable()

    def _plan(self, extractor: Extractor) -> None:
        """Add the tasks that extract the missing clips of all this extractor's sets in one pass."""
        names = [name for name in self._stores if self._frontend.extractor(name) == extractor]
        asked = {output_name(name): self._missing.get(name, {}) for name in names}
        # The other sets of the pass are kept too: the next study may want the descriptors.
        extras = [
            name for name in extractor.outputs() if name not in (*asked, *extractor.on_demand)
        ]
        stores = {name: Store.of(extractor, name).writable() for name in (*asked, *extras)}
        widths = {name: extractor.width(name) for name in stores}
        by_sets: dict[tuple[str, ...], list[tuple[str, _Source]]] = defaultdict(list)
        for key, source in ChainMap(*asked.values()).items():
            lacking = [name for name, missing in asked.items() if key in missing]
            by_sets[*lacking, *extras].append((key, source))
        job = new_job()
        for sets, sources in by_sets.items():
            written = {name: stores[name] for name in sets}
            for first in range(0, len(sources), CLIPS_TO_A_TASK):
                task = _Task(
                    extractor, written, dict(sources[first : first + CLIPS_TO_A_TASK]), job
                )
                self._tasks.append(task)
                self.disk_bytes += task.disk_bytes(widths)

    def start(self, executor: Executor) -> None:
        """Hand the missing clips to workers; without this, `finish` extracts them itself."""
        futures = [executor.submit(_extract, task) for task in self._tasks]
        self._done = (future.result() for future in as_completed(futures))

    def finish(self, progress: Progress | None = None) -> list[Features]:
        """The features of each corpus, once all are extracted."""
        total = sum(len(task.sources) for task in self._tasks)
        done = 0
        writers = set[str]()
        for writer, count in self._done:
            writers.add(writer)
            done += count
            if progress:
                progress(done, total)
        for name, missing in self._missing.items():
            entries = self._entries[name]
            entries.update(self._stores[name].find(missing.keys() - entries.keys(), writers))
            if missing.keys() - entries.keys():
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
        return Features(given | cached, texts, len(corpus), self._frontend)


def features_in_memory(
    frontend: Frontend,
    signals: Sequence[Sequence[Signal]],
    texts: Texts,
    given: Mapping[str, tuple[Rows, ...]],
) -> Features:
    """The features of examples that are held in memory. Nothing is cached.

    `signals` has an entry for each example, with its clips. The `given` sets need none.
    """
    names_of: dict[Extractor, list[str]] = defaultdict(list)
    for name in frontend.audio_sets:
        if name not in given:
            names_of[frontend.extractor(name)].append(name)
    numeric = dict(given)
    for extractor, names in names_of.items():
        outputs = [output_name(name) for name in names]
        sides = [extract_signals(extractor, side, outputs) for side in zip(*signals, strict=True)]
        for name, output in zip(names, outputs, strict=True):
            numeric[name] = tuple(Rows.of([clip[output] for clip in side]) for side in sides)
    return Features(numeric, texts, len(signals), frontend)


def features_of_signals(signals: Sequence[Signal], frontend: Frontend) -> Features:
    """The features of utterances, for a front end that reads nothing but audio."""
    if others := [name for name in frontend.sets if name not in frontend.audio_sets]:
        raise InputError(f"this model needs {' and '.join(others)}, which audio alone cannot give")
    return features_in_memory(frontend, [[signal] for signal in signals], [], {})


def _extract(task: _Task) -> tuple[str, int]:
    """Extract a task's clips into the cache. Say whose shards it wrote to, and how many clips."""
    writer = writer_name(task.job)
    signals = []
    for key, source in task.sources.items():
        signal = read_clip(source.clip)
        # Otherwise the cache would hold the new audio's features under the old key.
        if clip_key(*signal) != key:
            raise InputError(
                f"{source.clip.file} has changed since the command began: run it again"
            )
        signals.append(signal)
    extracted = extract_signals(task.extractor, signals, list(task.stores))
    for key, matrices in zip(task.sources, extracted, strict=True):
        for name, matrix in matrices.items():
            task.stores[name].append(writer, key, matrix)
    return writer, len(signals)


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
