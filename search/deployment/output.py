"""Writing a table of answers as CSV, or as a TextGrid of one recording."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from eartune.data_io.audio.signals import is_audio, probe
from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError
from eartune.data_io.tables.table import write_csv
from eartune.models.classifier import Classifier

if TYPE_CHECKING:
    from eartune.data_io.formats.textgrid import Interval


@dataclass(frozen=True)
class Output:
    path: Path | None

    @classmethod
    def at(cls, path: str | Path | None) -> Self:
        """Checked now, so that no long work ends in a refusal."""
        if path is None:
            return cls(None)
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".csv", ".textgrid"):
            raise InputError(f"{path} should end in .csv or .TextGrid")
        if path.exists():
            raise InputError(f"{path} already exists: name another file")
        folder = next(folder for folder in path.absolute().parents if folder.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{path} cannot be written: {folder} is not a writable folder")
        return cls(path)

    def span(self, recordings: Iterable[float]) -> float | None:
        """For a TextGrid, the length of its one recording, given those of all."""
        if self.path is None or self.path.suffix.lower() == ".csv":
            return None
        lengths = list(islice(recordings, 2))
        if len(lengths) != 1:
            count = "several" if lengths else "none"
            raise InputError(f"a TextGrid is of one recording, and here are {count}: write a .csv")
        return lengths[0]

    def write(
        self,
        table: pd.DataFrame,
        classifier: Classifier,
        span: float | None,
        *,
        share_overlaps: bool = False,
    ) -> None:
        if self.path is None:
            return
        if span is None:
            write_csv(table.reset_index(allow_duplicates=True), self.path)
            return
        from eartune.data_io.formats.textgrid import write_textgrid

        times = {
            edge: table[edge].fillna(default) if edge in table else default
            for edge, default in (("start", 0.0), ("end", span))
        }
        rows = table.assign(**times)[["start", "end", *table.columns.difference(times, sort=False)]]
        tiers: dict[str, list[Interval]] = {}
        for suffix, own in _lanes(rows.reset_index(drop=True)):
            labels, shares = _intervals(own, classifier.classes, share_overlaps)
            tiers |= {f"{classifier.record.task}{suffix}": labels, f"probabilities{suffix}": shares}
        write_textgrid(self.path, tiers, span)


def recording_seconds(corpora: Sequence[Corpus]) -> Iterator[float]:
    """The length of each recording or dialogue; the least there can be where it is unknown."""
    files: dict[str, None] = {}
    for corpus in corpora:
        if corpus.unit != "dialogue":
            files |= {clip.file: None for clips in corpus.examples["clips"] for clip in clips}
        elif is_audio(corpus.source):
            yield probe(corpus.source).seconds
        else:
            yield from [0.1] * max(corpus.examples["group"].nunique(), 1)
    yield from (probe(file).seconds for file in files)


def _lanes(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of each overlapper or channel, with what its tiers' names end in."""
    if "overlapper" in rows and len(rows):
        yield from ((f" ({who})", own) for who, own in rows.groupby("overlapper"))
    elif "channel" in rows:
        for channel, own in rows.groupby("channel", dropna=False):
            yield "" if pd.isna(channel) else f" (channel {channel})", own
    else:
        yield "", rows


def _intervals(
    rows: pd.DataFrame, classes: Sequence[str], share_overlaps: bool
) -> tuple[list["Interval"], list["Interval"]]:
    """The labels and the probabilities. Sliding windows share their overlap half and half, and
    those of a run with one label are joined."""
    rows = rows.sort_values(["start", "end"])
    starts, ends = (rows[edge].to_numpy(float, copy=True) for edge in ("start", "end"))
    if share_overlaps:
        middles = (starts[1:] + ends[:-1]) / 2
        starts[1:], ends[:-1] = np.maximum(starts[1:], middles), np.minimum(ends[:-1], middles)
    texts = [
        ", ".join(f"{name} {share:.3f}" for name, share in zip(classes, own, strict=True))
        for own in rows.iloc[:, -len(classes) :].to_numpy()
    ]
    labels = list(zip(starts, ends, rows["label"], strict=True))
    if share_overlaps:
        stretches = np.r_[0, np.cumsum(starts[1:] - ends[:-1] > 1e-4)]
        runs = groupby(zip(stretches, labels, strict=True), lambda own: (own[0], own[1][2]))
        joined = ([interval for _, interval in run] for _, run in runs)
        labels = [(run[0][0], run[-1][1], run[0][2]) for run in joined]
    return labels, list(zip(starts, ends, texts, strict=True))
