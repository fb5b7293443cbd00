"""Scoring the rows of requests, which hold their examples' content. Nothing here opens a path."""

import base64
import io
import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import soundfile

from eartune.data_io.audio.signals import AudioError, decode
from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.features.extraction import features_in_memory
from eartune.features.pipeline import Signal
from eartune.features.rows import Rows
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.answers import answer_table, plain_rows
from eartune.search.deployment.inference import SECONDS_PER_BATCH, infer
from eartune.search.deployment.validation import LONGEST_CLIP_SECONDS, too_long

MAX_REQUEST_ROWS = 10_000
BASE64 = re.compile(rb"[A-Za-z0-9+/=\s]+")
NEVER_A_PATH = "send an audio file's bytes, raw or in base64, and never a path or URL"
LARGEST_NUMBER = float(np.finfo(np.float32).max)

Row = Mapping[Any, Any]
Answer = dict[str, Any]
Outcome = Answer | InputError
"""A row's answer, or why it has none."""


class Query(NamedTuple):
    """One row of a request."""

    row: Row
    whole: bool
    """Whether even a long recording is to get one answer."""


class _Example(NamedTuple):
    signals: list[Signal]
    texts: tuple[str, ...]
    numbers: dict[str, Floats]


def queries_of(rows: Sequence[Row], *, whole: bool) -> list[Query]:
    """A query for each of a request's rows, of which there may not be too many."""
    if not 0 < len(rows) <= MAX_REQUEST_ROWS:
        raise InputError(f"expected 1 to {MAX_REQUEST_ROWS} examples; got {len(rows)}")
    return [Query(row, whole) for row in rows]


def answers_or_error(outcomes: Sequence[Outcome]) -> list[Answer]:
    """A request's answers, or one error with the problems of all its rows."""
    answers = []
    problems: list[Problem] = []
    for number, outcome in enumerate(outcomes, start=1):
        if isinstance(outcome, InputError):
            problems.append((number, str(outcome)))
        else:
            answers.append(outcome)
    raise_problems("the request", problems)
    return answers


class Scorer:
    """Answers queries. Threads that call it take turns, as an extractor need not be reentrant."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self.columns = Columns.of(classifier)
        self._lock = threading.Lock()

    def __call__(self, rows: Sequence[Row], *, whole: bool = False) -> list[Answer]:
        """The answers to one request."""
        return answers_or_error(self.score(queries_of(rows, whole=whole)))

    def score(self, queries: Sequence[Query]) -> list[Outcome]:
        """The outcome of each query. They may come from different requests."""
        outcomes: dict[int, Outcome] = {}
        batch: dict[int, _Example] = {}
        seconds = 0.0
        for position, query in enumerate(queries):
            try:
                batch[position] = self._read(query)
            except InputError as error:
                outcomes[position] = error
                continue
            # Compressed audio may be far larger once decoded, so only so much is held at a time.
            seconds += sum(len(samples) / rate for samples, rate in batch[position].signals)
            if seconds >= SECONDS_PER_BATCH:
                outcomes.update(self._answer(batch))
                batch = {}
                seconds = 0.0
        if batch:
            outcomes.update(self._answer(batch))
        return [outcomes[position] for position in range(len(queries))]

    def warm_up(self) -> None:
        """Import and build everything now, so that the first client need not wait."""
        rate = 16_000
        noise = io.BytesIO()
        soundfile.write(noise, np.random.default_rng(0).normal(0, 0.1, rate), rate, format="WAV")
        row: dict[str, Any] = dict.fromkeys(self.columns.names, 0)
        row.update(dict.fromkeys(self.columns.text, ""))
        row.update(dict.fromkeys(self.columns.audio, noise.getvalue()))
        self([row])

    def _read(self, query: Query) -> _Example:
        row = query.row
        names = self.columns.names
        if len(names) == len(row) == 1:
            # A lone column may have any name.
            row = dict(zip(names, row.values(), strict=True))
        if missing := [name for name in names if name not in row]:
            raise InputError(f"these columns are missing: {', '.join(missing[:10])}")
        numbers = {}
        for feature_set, features in self.columns.numbers.items():
            may_be_empty = feature_set == "table"
            vector = [_number(row[name], name, may_be_empty) for name in features]
            numbers[feature_set] = np.array([vector], np.float32)
        texts = tuple(_text(row[name], name) for name in self.columns.text)
        signals = [_signal(row[name], name, query.whole) for name in self.columns.audio]
        return _Example(signals, texts, numbers)

    def _answer(self, batch: Mapping[int, _Example]) -> dict[int, Answer]:
        examples = batch.values()
        signals = [example.signals for example in examples]
        texts = [example.texts for example in examples]
        given = {
            name: (Rows.of([example.numbers[name] for example in examples]),)
            for name in self.columns.numbers
        }
        with self._lock:
            features = features_in_memory(self.classifier.frontend, signals, texts, given)
            inference = infer(self.classifier, features)
        answers = plain_rows(answer_table(self.classifier, inference))
        return dict(zip(batch, answers, strict=True))


def _signal(cell: Any, column: str, whole: bool) -> Signal:
    content = cell.encode(errors="replace") if isinstance(cell, str) else cell
    if not isinstance(content, bytes | bytearray):
        raise InputError(f"{column} is of type {type(cell).__name__}: {NEVER_A_PATH}")
    try:
        # MLflow decodes base64 in a DataFrame, but passes it on as it is under `inputs`.
        is_base64 = BASE64.fullmatch(content)
        samples, rate = decode(base64.b64decode(content) if is_base64 else bytes(content))
    except ValueError as error:
        reason = error.reason if isinstance(error, AudioError) else "is not valid base64"
        raise InputError(f"{column} {reason}: {NEVER_A_PATH}") from None
    seconds = len(samples) / rate
    if seconds > LONGEST_CLIP_SECONDS and not whole:
        advice = 'send its parts, or pass "params": {"whole": true} for one label'
        raise InputError(f"{column} {too_long(seconds)}: {advice}")
    return samples, rate


def _text(cell: Any, column: str) -> str:
    if not isinstance(cell, str):
        raise InputError(f"{column} is of type {type(cell).__name__}; expected text")
    return cell


def _number(cell: Any, column: str, may_be_empty: bool) -> float:
    try:
        number = np.nan if cell is None or cell == "" else float(cell)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{column} should be a number, not {str(cell)[:40]!r}") from None
    if abs(number) <= LARGEST_NUMBER:
        return number
    if not may_be_empty:
        raise InputError(f"{column} should be a finite number")
    return np.nan
