"""Getting a corpus's features: from the cache, or extracted into it on all workers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from eartune.data_io.audio.signals import read_clip, resample
from eartune.data_io.corpora.survey import clip_key
from eartune.data_io.corpus import Clip, Corpus, Floats, Indices
from eartune.data_io.errors import EartuneError, InputError, Problem, raise_problems
from eartune.features.augmentation.copies import Degradation
from eartune.features.cache import Entry, Store, new_job, require_space, rows_of, writer_name
from eartune.features.extractor import Extractor
from eartune.features.pipeline import SPEECH_FACTS, SPEECH_FACTS_WIDTH, Signal, extract_signals
from eartune.features.plugins import code_digest
from eartune.features.rows import Rows
from eartune.features.sets import FROM_WORDS, Frontend, kind_of, output_name
from eartune.features.speech import Mask
from eartune.features.words import Texts

Progress = Callable[[int, int], None]
Sides = tuple[Rows, ...]
"""A set's rows for each clip of an example: one for utterances, two for overlaps."""
# Few enough that the workers finish together, enough that sending them costs nothing.
CLIPS_TO_A_TASK = 8
# A worker holds all the clips of a task in memory.
SECONDS_TO_A_TASK = 120
# CPU seconds for a second of audio, besides the extractor's.
READING_COST = 0.001
DEGRADING_COST = 0.005


@dataclass(frozen=True)
class Features:
    """What was extracted for some examples."""

    numeric: Mapping[str, Sides]
    texts: Texts
    count: int
    frontend: Frontend | None = None
    """The settings with which they were extracted."""

    def __len__(self) -> int:
        return self.count

    @property
    def has_speech(self) -> Mask:
        """Whether each example has speech. All count as speech unless the front end trims."""
        if SPEECH_FACTS not in self.numeric:
            return np.ones(self.count, np.bool_)
        return self._speech_facts()[:, 0] > 0

    @property
    def bandwidth(self) -> Floats | None:
        """Each example's occupied bandwidth in Hz; None unless the front end trims."""
        return self._speech_facts()[:, 1] if SPEECH_FACTS in self.numeric else None

    def take(self, rows: Indices) -> Self:
        """The features of just these examples, in this order."""
        numeric = {
            name: tuple(side.take(rows) for side in sides) for name, sides in self.numeric.items()
        }
        texts = [self.texts[row] for row in rows] if self.texts else []
        return replace(self, numeric=numeric, texts=texts, count=len(rows))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The examples of all these parts, in order. They must have the same front end."""
        numeric = {}
        for name in parts[0].numeric:
            sides = zip(*(part.numeric[name] for part in parts), strict=True)
            numeric[name] = tuple(map(Rows.concatenate, sides))
        texts = [text for part in parts for text in part.texts]
        return cls(numeric, texts, sum(map(len, parts)), parts[0].frontend)

    def _speech_facts(self) -> Floats:
        (rows,) = self.numeric[SPEECH_FACTS]
        return rows.vectors(np.arange(self.count))


@dataclass(frozen=True)
class Copies:
    """A degraded copy of each example of a corpus. Words and given columns stay as they are."""

    corpus: Corpus
    degradation: Degradation


class _Output(NamedTuple):
    """An extractor's name for one of its sets."""

    extractor: Extractor
    name: str


class _Source(NamedTuple):
    """Where the audio for one cache entry comes from."""

    clip: Clip
    clip_key: str
    seconds: float
    degradation: Degradation | None


class _Task(NamedTuple):
    """A few clips for one worker to extract into these stores, by their keys there."""

    extractor: Extractor
    stores: Mapping[str, Store]
    sources: Mapping[str, _Source]
    job: str
    code: str
    """The digest of a user's extractor, as it went into the stores' keys."""


class _Request:
    """What one corpus, or its copies, needs from the cache."""

    def __init__(self, examples: Corpus | Copies, frontend: Frontend) -> None:
        self.corpus = examples.corpus if isinstance(examples, Copies) else examples
        self.degradation = examples.degradation if isinstance(examples, Copies) else None
        self.given = given_features(self.corpus, frontend)
        self.outputs = _outputs(frontend, self.given)
        self.keys: list[tuple[str, ...]] = self.corpus.examples["clip_keys"].tolist()
        """The cache's key for each clip of each example."""
        if self.degradation:
            self.keys = [tuple(map(self.degradation.key, keys)) for keys in self.keys]

    def sources(self, wanted: Set[str]) -> Iterator[tuple[str, _Source]]:
        """Those of its clips that have these keys."""
        examples = self.corpus.examples[["clips", "clip_keys", "seconds"]].itertuples(index=False)
        for keys, (clips, clip_keys, seconds) in zip(self.keys, examples, strict=True):
            for key, clip, original_key in zip(keys, clips, clip_keys, strict=True):
                if key in wanted:
                    yield key, _Source(clip, original_key, seconds, self.degradation)


class Extraction:
    """The features of some corpora, or of copies of them.

    Making one looks in the cache, and refuses work that would not fit the disk. `start` and
    `finish` do the rest, so that the caller can get on with other things in between.
    """

    def __init__(self, corpora: Sequence[Corpus | Copies], frontend: Frontend) -> None:
        self._frontend = frontend
        self._requests = [_Request(corpus, frontend) for corpus in corpora]
        self._stores: dict[_Output, Store] = {}
        self._entries: dict[_Output, dict[str, Entry]] = {}
        self._missing: dict[_Output, set[str]] = {}
        self._look_up()
        missed = set[str]().union(*self._missing.values())
        self.misses = sum(
            1 for request in self._requests for keys in request.keys if not missed.isdisjoint(keys)
        )
        """How many examples missed the cache."""
        self.disk_bytes = 0
        """About how much the cache will grow; less where clips are trimmed."""
        self.cpu_seconds = 0.0
        """About how long one core will take for the missing clips; less where they are trimmed."""
        self._tasks: list[_Task] = []
        for extractor in dict.fromkeys(output.extractor for output in self._missing):
            self._plan(extractor)
        for output in self._missing:
            require_space(self._stores[output].folder, self.disk_bytes)
        self._done: Iterator[tuple[str, int]] = map(_extract, self._tasks)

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
        for output, missing in self._missing.items():
            store = self._stores[output]
            entries = self._entries[output]
            entries.update(store.find(missing - entries.keys(), writers))
            if missing - entries.keys():
                raise EartuneError(f"features vanished from {store.folder}: run again")
        return [self._features(request) for request in self._requests]

    def _look_up(self) -> None:
        wanted: dict[_Output, set[str]] = defaultdict(set)
        for request in self._requests:
            for output in request.outputs.values():
                wanted[output].update(chain.from_iterable(request.keys))
        for output, keys in wanted.items():
            output.extractor.prepare()
            store = Store.of(*output)
            self._entries[output] = store.find(keys)
            if missing := keys - self._entries[output].keys():
                self._missing[output] = missing
                self._stores[output] = store.writable()

    def _plan(self, extractor: Extractor) -> None:
        """Add the tasks that extract the missing clips of all this extractor's sets in one pass."""
        missing = {
            output.name: keys
            for output, keys in self._missing.items()
            if output.extractor == extractor
        }
        # The other sets of the pass are kept too: the next study may want the descriptors.
        extras = [
            name
            for name in extractor.outputs()
            if name not in extractor.on_demand and (extractor, name) not in self._entries
        ]
        missed = set[str]().union(*missing.values())
        sources_by_sets: dict[tuple[str, ...], dict[str, _Source]] = defaultdict(dict)
        for request in self._requests:
            for key, source in request.sources(missed):
                sets = [name for name, keys in missing.items() if key in keys]
                # Copies are many, so they get only the sets that are asked for.
                if source.degradation is None and sets != [SPEECH_FACTS]:
                    sets += extras
                sources_by_sets[tuple(sets)][key] = source
        job = new_job()
        code = code_digest(type(extractor))
        for names, sources in sources_by_sets.items():
            stores = {name: Store.of(extractor, name).writable() for name in names}
            self._tasks += [
                _Task(extractor, stores, batch, job, code) for batch in _batches(sources)
            ]
            self.disk_bytes += _disk_bytes(extractor, stores, sources.values())
            self.cpu_seconds += _cpu_seconds(extractor, sources.values())

    def _features(self, request: _Request) -> Features:
        sides = list(zip(*request.keys, strict=True))
        cached = {
            name: tuple(rows_of(keys, self._entries[output]) for keys in sides)
            for name, output in request.outputs.items()
        }
        has_words = any(name in FROM_WORDS for name in self._frontend.sets)
        texts = request.corpus.examples["texts"].tolist() if has_words else []
        return Features(request.given | cached, texts, len(request.corpus), self._frontend)


def features_in_memory(
    frontend: Frontend,
    signals: Sequence[Sequence[Signal]],
    texts: Texts,
    given: Mapping[str, Sides],
) -> Features:
    """The features of examples that are held in memory. Nothing is cached.

    `signals` has an entry for each example, with its clips. The `given` sets need none.
    """
    passes: dict[Extractor, dict[str, str]] = defaultdict(dict)
    for name, output in _outputs(frontend, given).items():
        passes[output.extractor][name] = output.name
    numeric = dict(given)
    for extractor, outputs in passes.items():
        wanted = list(outputs.values())
        sides = [extract_signals(extractor, side, wanted) for side in zip(*signals, strict=True)]
        for name in outputs:
            numeric[name] = tuple(Rows.of([clip[outputs[name]] for clip in side]) for side in sides)
    return Features(numeric, texts, len(signals), frontend)


def features_of_signals(signals: Sequence[Signal], frontend: Frontend) -> Features:
    """The features of utterances, for a front end that reads nothing but audio."""
    if others := [name for name in frontend.sets if name not in frontend.audio_sets]:
        raise InputError(f"this model needs {' and '.join(others)}, which audio alone cannot give")
    return features_in_memory(frontend, [[signal] for signal in signals], [], {})


def _outputs(frontend: Frontend, given: Collection[str]) -> dict[str, _Output]:
    """What must be extracted from audio, under the names that `Features` gives it."""
    outputs = {
        name: _Output(frontend.extractor(name), output_name(name))
        for name in frontend.audio_sets
        if name not in given
    }
    if trimming := [output.extractor for output in outputs.values() if output.extractor.trim]:
        widest = max(trimming, key=lambda extractor: extractor.sample_rate)
        outputs[SPEECH_FACTS] = _Output(widest, SPEECH_FACTS)
    return outputs


def _batches(sources: Mapping[str, _Source]) -> Iterator[dict[str, _Source]]:
    batch: dict[str, _Source] = {}
    for key, source in sources.items():
        batch[key] = source
        seconds = sum(source.seconds for source in batch.values())
        if len(batch) == CLIPS_TO_A_TASK or seconds >= SECONDS_TO_A_TASK:
            yield batch
            batch = {}
    if batch:
        yield batch


def _disk_bytes(
    extractor: Extractor, stores: Mapping[str, Store], sources: Collection[_Source]
) -> int:
    seconds = sum(source.seconds for source in sources)
    total = 0
    for name, store in stores.items():
        rows = len(sources)
        if name in extractor.frames:
            rows += round(seconds * extractor.frame_rate_of(name))
        width = SPEECH_FACTS_WIDTH if name == SPEECH_FACTS else extractor.width(name)
        total += rows * store.row_bytes(width)
    return total


def _cpu_seconds(extractor: Extractor, sources: Collection[_Source]) -> float:
    seconds = sum(source.seconds for source in sources)
    degraded_seconds = sum(source.seconds for source in sources if source.degradation)
    return seconds * (READING_COST + extractor.cpu_seconds()) + degraded_seconds * DEGRADING_COST


def _extract(task: _Task) -> tuple[str, int]:
    """Extract a task's clips into the cache. Say whose shards it wrote to, and how many clips."""
    extractor_type = type(task.extractor)
    # A worker imports the user's code afresh, except for that of a script or a notebook.
    if extractor_type.__module__ != "__main__" and code_digest(extractor_type) != task.code:
        raise InputError(
            f"the code of {extractor_type.__name__} has changed since Python imported it: "
            "start Python, or the command, again"
        )
    writer = writer_name(task.job)
    signals = [_read(source, task.extractor.sample_rate) for source in task.sources.values()]
    extracted = extract_signals(task.extractor, signals, list(task.stores))
    for key, matrices in zip(task.sources, extracted, strict=True):
        for name, matrix in matrices.items():
            task.stores[name].append(writer, key, matrix)
    return writer, len(signals)


def _read(source: _Source, extractor_rate: int) -> Signal:
    samples, rate = read_clip(source.clip)
    # Otherwise the cache would hold the new audio's features under the old key.
    if clip_key(samples, rate) != source.clip_key:
        raise InputError(f"{source.clip.file} has changed since the command began: run it again")
    if source.degradation is None:
        return samples, rate
    # At the extractor's rate, all of the added noise falls in the band that the extractor hears.
    samples = resample(samples, rate, extractor_rate)
    return source.degradation.apply(samples, extractor_rate, source.clip_key), extractor_rate


def given_features(corpus: Corpus, frontend: Frontend) -> dict[str, Sides]:
    """The sets that the corpus's own columns hold; an error if it cannot give one of the rest."""
    clips = len(corpus.examples["clips"].iloc[0])
    texts = len(corpus.examples["texts"].iloc[0])
    given: dict[str, Sides] = {}
    problems: list[Problem] = []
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
        elif (values := _users_values(corpus, name, frontend, problems)) is not None:
            given[name] = _as_rows(values)
        elif clips != frontend.sides:
            needs = "an audio `file` column" if frontend.sides == 1 else "overlaps and `recordings`"
            problems.append((None, f"the features `{name}` need {needs}"))
        elif clips > 1 and kind_of(name) == "frames":
            problems.append((None, f"overlaps need one vector a clip, but `{name}` has frames"))
    raise_problems(corpus.source, problems)
    return given


def _users_values(
    corpus: Corpus, name: str, frontend: Frontend, problems: list[Problem]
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


def _as_rows(table: pd.DataFrame) -> Sides:
    return (Rows.of(list(table.to_numpy(np.float32)[:, np.newaxis])),)
