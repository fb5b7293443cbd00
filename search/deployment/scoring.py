"""Scoring requests, whose rows hold their examples' content. Nothing here opens a path."""

import base64
import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from eartune.data_io.audio.signals import AudioError, decode
from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.features.rows import Rows
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.answers import (
    LONGEST_CLIP_SECONDS,
    Signal,
    answers,
    features_in_memory,
    too_long,
)

MAX_REQUEST_ROWS = 10_000
BASE64 = re.compile(rb"[A-Za-z0-9+/=\s]+")
NEVER_A_PATH = "send an audio file's bytes, raw or in base64, and never a path or URL"
Row = Mapping[Any, Any]


class Scorer:
    """Any number of threads may call it. They take turns, as an extractor need not be reentrant."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier, self.columns = classifier, Columns.of(classifier)
        self._turn = threading.Lock()

    def __call__(self, rows: Sequence[Row], *, whole: bool = False) -> pd.DataFrame:
        if not 0 < len(rows) <= MAX_REQUEST_ROWS:
            raise InputError(f"expected 1 to {MAX_REQUEST_ROWS} examples; got {len(rows)}")
        problems: list[Problem] = []
        found = []
        for number, row in enumerate(rows, 1):
            # One row at a time: compressed audio may be far larger once decoded.
            with self._turn:
                try:
                    example = self._read(row, whole)
                except InputError as error:
                    problems.append((number, str(error)))
                if not problems:
                    found.append(self._probabilities(*example))
        raise_problems("the request", problems)
        return answers(
            self.classifier.classes, np.vstack(found), pd.DataFrame(index=range(len(rows)))
        )

    def _read(self, row: Row, whole: bool) -> tuple[list[Signal], list[str], dict[str, Floats]]:
        names = self.columns.names
        if len(names) == len(row) == 1:
            row = dict(zip(names, row.values(), strict=True))
        if missing := [name for name in names if name not in row]:
            raise InputError(f"these columns are missing: {', '.join(missing[:10])}")
        numbers = {
            name: np.array([[_number(row[one], one, name == "table") for one in own]], np.float32)
            for name, own in self.columns.numbers.items()
        }
        texts = [_text(row[name], name) for name in self.columns.text]
        return [_signal(row[name], name, whole) for name in self.columns.audio], texts, numbers

    def _probabilities(
        self, signals: list[Signal], texts: list[str], numbers: dict[str, Floats]
    ) -> Floats:
        given = {name: (Rows.of([vector]),) for name, vector in numbers.items()}
        features = features_in_memory(self.classifier.frontend, [signals], [tuple(texts)], given)
        return self.classifier.probabilities(features)


def _signal(cell: Any, column: str, whole: bool) -> Signal:
    content = cell.encode(errors="replace") if isinstance(cell, str) else cell
    if not isinstance(content, bytes | bytearray):
        raise InputError(f"{column} is of type {type(cell).__name__}: {NEVER_A_PATH}")
    try:
        # MLflow decodes base64 in a DataFrame, but passes it on as it is under `inputs`.
        is_base64 = BASE64.fullmatch(content)
        signal, rate = decode(base64.b64decode(content) if is_base64 else bytes(content))
    except ValueError as error:
        reason = error.reason if isinstance(error, AudioError) else "is not valid base64"
        raise InputError(f"{column} {reason}: {NEVER_A_PATH}") from None
    if not whole and (seconds := len(signal) / rate) > LONGEST_CLIP_SECONDS:
        advice = 'send its parts, or pass "params": {"whole": true} for one label'
        raise InputError(f"{column} {too_long(seconds)}: {advice}")
    return signal, rate


def _text(cell: Any, column: str) -> str:
    if not isinstance(cell, str):
        raise InputError(f"{column} is of type {type(cell).__name__}; expected text")
    return cell


def _number(cell: Any, column: str, may_be_empty: bool) -> float:
    try:
        number = np.nan if cell is None or cell == "" else float(cell)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{column} should be a number, not {str(cell)[:40]!r}") from None
    if abs(number) <= float(np.finfo(np.float32).max):
        return number
    if not may_be_empty:
        raise InputError(f"{column} should be a finite number")
    return np.nan
