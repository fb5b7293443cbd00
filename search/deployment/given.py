"""Telling apart what Python users pass to a model: paths, arrays of samples, or text."""

import os
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from eartune.data_io.audio.signals import AUDIO_SUFFIXES, as_signal
from eartune.data_io.errors import InputError
from eartune.data_io.limits import MAX_RATE, MIN_RATE
from eartune.search.deployment.answers import Signal
from eartune.search.deployment.examples import TABLE_SUFFIXES

One = str | os.PathLike[str] | np.ndarray
Given = One | Iterable[One]


def as_items(given: Given) -> list[Any]:
    is_samples = isinstance(given, np.ndarray) and given.dtype.kind not in "OUT"
    if is_samples or isinstance(given, str | os.PathLike):
        return [given]
    is_list = isinstance(given, Iterable) and not hasattr(given, "columns")
    items = list(given) if is_list else []
    kinds = (np.ndarray, str | os.PathLike)
    if not items or not any(all(isinstance(item, kind) for item in items) for kind in kinds):
        raise InputError("expected one or more paths, or else one or more NumPy arrays of samples")
    return items


def as_paths(items: Sequence[Any]) -> list[Path]:
    return [Path(os.path.expanduser(item)) for item in items]  # noqa: PTH111 (never raises)


def as_signals(arrays: Sequence[np.ndarray], rate: float | None) -> list[Signal]:
    if not isinstance(rate, Real) or not MIN_RATE <= float(rate) <= MAX_RATE:
        raise InputError(f"arrays need their `rate`, from {MIN_RATE} to {MAX_RATE} Hz; got {rate}")
    for array in arrays:
        if array.ndim == 2 and min(array.shape) > 2:
            raise InputError(
                f"an array of shape {array.shape} could be channels or clips: pass a list of "
                "clips, or one or two channels"
            )
    return [(as_signal(array), round(rate)) for array in arrays]


def is_text(item: object) -> bool:
    """Whether a model of words should take this for a transcript, and not a file's name.

    >>> is_text("play some jazz"), is_text("new.csv"), is_text("open the file new.csv")
    (True, False, True)
    """
    if not isinstance(item, str):
        return False
    has_suffix = Path(item).suffix.lower() in TABLE_SUFFIXES | AUDIO_SUFFIXES
    return not (has_suffix and (" " not in item or "/" in item or os.path.exists(item)))  # noqa: PTH110
