"""Scoring the rows of requests, which hold their examples' content. Nothing here opens a path."""

import base64
import io
import re
import threading
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import soundfile

from eartune.data_io.audio.signals import AudioError, decode
from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.data_io.tables.sheets import cell_text
from eartune.data_io.tables.spelling import respell
from eartune.features.extraction import features_in_memory
from eartune.features.pipeline import Signal
from eartune.features.rows import Rows
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.answers import (
    TOGETHER,
    Inference,
    answer_table,
    decision_table,
    plain_rows,
)
from eartune.search.deployment.inference import SECONDS_PER_BATCH, infer
from eartune.search.deployment.validation import LONGEST_CLIP_SECONDS, too_long

THE_REQUEST = "the request"
MAX_REQUEST_ROWS = 10_000
BASE64 = re.compile(rb"[A-Za-z0-9+/=\s]+")
NEVER_A_PATH = "send an audio file's bytes, raw or in base64, and never a path or URL"
LARGEST_NUMBER = float(np.finfo(np.float32).max)

Row = Mapping[Any, Any]
Answer = dict[str, Any]
Outcome = Inference | InputError
"""What the model says about a row, or why it says nothing."""


class Query(NamedTuple):
    """One row of a request."""

    row: Row
    whole: bool
    """Whether even a long recording is to get one answer."""


class _Example(NamedTuple):
    signals: list[Signal]
    texts: tuple[str, ...]
    numbers: dict[str, Floats]


class ScoringRequest:
    """The rows of one request: a query for each, and the answers that their outcomes make.

    For a model with `decide_by`, the rows that have the same value in that column share an answer.
    """

    def __init__(
        self, classifier: Classifier, rows: Sequence[Row], *, whole: bool, together: bool
    ) -> None:
        if not 0 < len(rows) <= MAX_REQUEST_ROWS:
            raise InputError(f"expected 1 to {MAX_REQUEST_ROWS} examples; got {len(rows)}")
        self._classifier = classifier
        self._decisions: list[str] | None = None
        decide_by = classifier.record.decide_by
        if together and not decide_by:
            raise InputError("`together` is only for a model with `decide_by`")
        if decide_by:
            self._decisions = [TOGETHER] * len(rows) if together else _decisions(rows, decide_by)
            rows = [{name: row[name] for name in row if name != decide_by} for row in rows]
        self.queries = [Query(row, whole) for row in rows]

    def answers(self, outcomes: Sequence[Outcome]) -> list[Answer]:
        """The request's answers, or one error with the problems of all its rows."""
        inferences = []
        problems: list[Problem] = []
        for number, outcome in enumerate(outcomes, start=1):
            if isinstance(outcome, InputError):
                problems.append((number, str(outcome)))
            else:
                inferences.append(outcome)
        raise_problems(THE_REQUEST, problems)
        inference = Inference.joined(inferences, len(self._classifier.classes))
        if self._decisions is None:
            return plain_rows(answer_table(self._classifier, inference))
        table = decision_table(self._classifier, inference, self._decisions)
        return plain_rows(table.reset_index())


def _decisions(rows: Sequence[Row], decide_by: str) -> list[str] | None:
    """The person or visit of each row; None if no row names one."""
    names = [_name(row.get(decide_by)) for row in rows]
    if not any(names):
        return None
    problem = f"{decide_by} should be a name or a number, as in the other rows"
    raise_problems(THE_REQUEST, [(row, problem) for row, name in enumerate(names, 1) if not name])
    # As in a manifest, `p1` and `P1` are one person.
    return list(respell(pd.Series(names, dtype="str")))


def _name(cell: Any) -> str:
    is_name = isinstance(cell, str | Real) and not pd.isna(cell)
    return cell_text(cell).strip() if is_name else ""


class Scorer:
    """Answers queries. Threads that call it take turns, as an extractor need not be reentrant."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self.columns = Columns.of(classifier)
        self._lock = threading.Lock()

    def __call__(
        self, rows: Sequence[Row], *, whole: bool = False, together: bool = False
    ) -> list[Answer]:
        """The answers to one request."""
        request = ScoringRequest(self.classifier, rows, whole=whole, together=together)
        return request.answers(self.score(request.queries))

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

    def _answer(self, batch: Mapping[int, _Example]) -> dict[int, Inference]:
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
        return dict(zip(batch, inference.split(), strict=True))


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
