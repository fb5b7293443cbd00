"""Telling apart what Python users pass to a model: paths, arrays of samples, rows or text."""

import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from eartune.data_io.audio.signals import AUDIO_SUFFIXES, as_signal
from eartune.data_io.corpora.python_data import as_path
from eartune.data_io.errors import InputError
from eartune.data_io.limits import MAX_RATE, MIN_RATE
from eartune.data_io.tables.frames import FEATURES, as_frame
from eartune.data_io.tables.sheets import TABLE_SUFFIXES
from eartune.features.pipeline import Signal
from eartune.models.classifier import Classifier

Samples = np.ndarray | Mapping[str, Any]
"""An array, or `{"array": ..., "sampling_rate": ...}` as Hugging Face's data sets give it."""
Item = str | os.PathLike[str] | Samples
Items = Item | Iterable[Any]
"""One item or several, or the rows of a manifest: a DataFrame, a dataset or some dictionaries."""


def as_items(given: Items, rate: float | None, classifier: Classifier) -> list[Any]:
    """A list that holds only samples, or else only paths and strings.

    Rows that are held in memory are saved as a table, whose path is then the one item.
    """
    if isinstance(given, np.ndarray) and given.ndim == 2 and classifier.frontend.table:
        given = {FEATURES: given}
    if _is_table(given):
        return [_saved_table(given, rate, classifier)]
    if is_samples(given) or _is_path(given):
        items = [given]
    else:
        is_list = isinstance(given, Iterable) and not isinstance(given, bytes | np.generic)
        items = list(given) if is_list else []  # type: ignore[arg-type]
    if items and all(map(_is_row, items)):
        return [_saved_table(items, rate, classifier)]
    if not items or not (all(map(is_samples, items)) or all(map(_is_path, items))):
        raise InputError(
            "expected one or more paths, one or more NumPy arrays of samples, a DataFrame or a "
            f"dataset; got {reprlib.repr(given)}"
        )
    return items


def _is_table(given: object) -> bool:
    if isinstance(given, Mapping):
        # A dictionary of columns holds lists, whereas a single row holds at most a dictionary.
        cells = [cell for cell in given.values() if not isinstance(cell, Mapping)]
        return _is_row(given) and any(map(is_list_like, cells))
    return hasattr(given, "columns") or hasattr(given, "column_names")


def _is_row(item: object) -> bool:
    return isinstance(item, Mapping) and "array" not in item


def _saved_table(rows: object, rate: float | None, classifier: Classifier) -> Path:
    frame = as_frame(rows)
    if rate is not None and "rate" not in frame:
        frame = frame.assign(rate=checked_rate(rate))
    file_header = corpus_headers(classifier).get("file", "")
    return as_path(frame, file_header=file_header if file_header in frame else "")


def corpus_headers(classifier: Classifier) -> dict[str, Any]:
    """The headers that the model's own corpus has in place of the usual ones."""
    record = classifier.record
    return dict(record.study["corpora"][record.corpus].get("columns", {}))


def is_samples(item: object) -> bool:
    # An array of objects or strings is a list of items.
    is_numeric_array = isinstance(item, np.ndarray) and item.dtype.kind not in "OUT"
    return is_numeric_array or isinstance(item, Mapping)


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def as_paths(items: Sequence[Any]) -> list[Path]:
    # Path.expanduser would raise an error for a file with a name such as `~take2.wav`.
    return [Path(os.path.expanduser(item)) for item in items]  # noqa: PTH111


def as_signals(items: Sequence[Samples], rate: float | None) -> dict[str, Signal]:
    """Each item as a mono signal, under the name by which tables and errors refer to it."""
    return {f"array {number}": as_rated_signal(item, rate) for number, item in enumerate(items)}


def as_rated_signal(item: Samples, rate: float | None) -> Signal:
    if isinstance(item, Mapping):
        if "array" not in item:
            keys = ", ".join(map(str, item))
            raise InputError(f"a dictionary of audio needs `array` and `sampling_rate`; got {keys}")
        stated_rate = item.get("sampling_rate", rate)
        if rate is not None and stated_rate != rate:
            raise InputError(f"`rate` is {rate}, but the array's `sampling_rate` is {stated_rate}")
        return as_rated_signal(np.asarray(item["array"]), stated_rate)
    if item.ndim == 2 and min(item.shape) > 2:
        raise InputError(
            f"an array of shape {item.shape} could be channels or clips: pass a list of "
            "clips, or one or two channels"
        )
    checked = checked_rate(rate)
    return as_signal(item), checked


def checked_rate(rate: float | None) -> int:
    if not isinstance(rate, Real) or not MIN_RATE <= float(rate) <= MAX_RATE:
        raise InputError(f"arrays need their `rate`, from {MIN_RATE} to {MAX_RATE} Hz; got {rate}")
    return round(rate)


def seconds_of(signal: Signal) -> float:
    samples, rate = signal
    return len(samples) / rate


def is_text(item: object) -> bool:
    """Whether a model of words should take this for a transcript, and not a file's name.

    >>> is_text("play some jazz"), is_text("new.csv"), is_text("open the file new.csv")
    (True, False, True)
    """
    if not isinstance(item, str):
        return False
    if Path(item).suffix.lower() not in TABLE_SUFFIXES | AUDIO_SUFFIXES:
        return True
    # Path.exists would raise an error for a sentence that is too long to be a file's name.
    return " " in item and "/" not in item and not os.path.exists(item)  # noqa: PTH110
