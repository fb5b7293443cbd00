"""A table of answers as the tiers of a TextGrid."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from eartune.models.classifier import Classifier
from eartune.models.signature import warning_header
from eartune.search.deployment.answers import plain_rows

Interval = tuple[float, float, str]
"""A start, an end and a text."""
TOUCHING_SECONDS = 1e-4


def answer_tiers(
    table: pd.DataFrame, classifier: Classifier, seconds: float, *, is_timeline: bool
) -> dict[str, list[Interval]]:
    """The tiers for a recording of this length, by name.

    Each speaker or channel gets a tier of answers, which is named after the study's task, and a
    tier for each of their details. A timeline's windows share their overlap half and half, and
    neighbours with the same answer are joined.
    """
    task = classifier.task
    # A multi-label answer's list of `labels` says no more than its `label` does.
    keys = [key for key in task.nested(dict.fromkeys(task.columns)) if key != "labels"]
    answer_key, *detail_keys = keys
    warning = warning_header(classifier)
    tiers = {}
    for suffix, rows in _by_speaker(_with_times(table, seconds)):
        spans = _shared_spans(rows) if is_timeline else rows[["start", "end"]].to_numpy().tolist()
        plain = plain_rows(rows)
        answers = [task.nested(row) for row in plain]

        main = _intervals(spans, [answer[answer_key] for answer in answers])
        tiers[classifier.record.task + suffix] = _joined(main) if is_timeline else main
        for key in detail_keys:
            tiers[key + suffix] = _intervals(spans, [answer[key] for answer in answers])
        if warning and rows[warning].notna().any():
            tiers[warning + suffix] = _intervals(spans, [row[warning] for row in plain])
    return tiers


def _with_times(table: pd.DataFrame, seconds: float) -> pd.DataFrame:
    """The rows in the order of time. One without times covers the whole recording."""
    rows = table.reset_index(drop=True)
    for edge, default in (("start", 0.0), ("end", seconds)):
        rows[edge] = rows[edge].fillna(default) if edge in rows else default
    return rows.sort_values(["start", "end"])


def _by_speaker(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of each overlapper or channel, with the ending of their tiers' names."""
    if "overlapper" in rows and len(rows):
        for overlapper, group in rows.groupby("overlapper"):
            yield f" ({overlapper})", group
    elif "channel" in rows:
        for channel, group in rows.groupby("channel", dropna=False):
            yield "" if pd.isna(channel) else f" (channel {channel})", group
    else:
        yield "", rows


def _shared_spans(rows: pd.DataFrame) -> list[list[float]]:
    """Each window's start and end, moved to the middle of any overlap with its neighbours."""
    starts = rows["start"].to_numpy(float, copy=True)
    ends = rows["end"].to_numpy(float, copy=True)
    middles = (starts[1:] + ends[:-1]) / 2
    starts[1:] = np.maximum(starts[1:], middles)
    ends[:-1] = np.minimum(ends[:-1], middles)
    return np.column_stack([starts, ends]).tolist()


def _intervals(spans: Sequence[Sequence[float]], values: Sequence[Any]) -> list[Interval]:
    """An interval for each value that is not empty."""
    texts = map(_text, values)
    return [(start, end, text) for (start, end), text in zip(spans, texts, strict=True) if text]


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        known = {name: part for name, part in value.items() if part is not None}
        return ", ".join(f"{name} {_text(part)}" for name, part in known.items())
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else str(value)


def _joined(intervals: Sequence[Interval]) -> list[Interval]:
    """The intervals, with each run of touching ones that have the same text made into one."""
    runs: list[Interval] = []
    for start, end, text in intervals:
        if runs:
            run_start, run_end, run_text = runs[-1]
            if text == run_text and start - run_end <= TOUCHING_SECONDS:
                runs[-1] = (run_start, end, text)
                continue
        runs.append((start, end, text))
    return runs
