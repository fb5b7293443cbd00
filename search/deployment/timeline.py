"""A long recording, labelled window by window."""

import math

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Clip
from eartune.data_io.errors import InputError
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.answers import LONGEST_CLIP_SECONDS, Signal, answers, each
from eartune.search.deployment.examples import read_recordings, sources
from eartune.search.deployment.given import Given, as_items, as_paths, as_signals
from eartune.search.deployment.output import Output, recording_seconds
from eartune.search.deployment.streaming import streamed

WINDOW = 3.0
SHORTEST_WINDOW, SHORTEST_HOP = 0.1, 0.01


def windows(start: float, end: float, *, length: float, hop: float) -> list[tuple[float, float]]:
    """Whole windows; the last is moved back to cover the tail. A short stretch is one window.

    >>> windows(0, 7, length=3, hop=3)
    [(0, 3), (3, 6), (4, 7)]
    """
    last = max(end - length, start)
    starts = [start + at * hop for at in range(math.floor((last - start) / hop + 1e-9) + 1)]
    if hop <= length and last - starts[-1] > 1e-3:
        starts.append(last)
    return [(round(own, 6), round(min(own + length, end), 6)) for own in starts]


def timeline(
    classifier: Classifier,
    given: Given,
    rate: int | None,
    *,
    window: float | None,
    hop: float | None,
    output: Output,
) -> pd.DataFrame:
    if classifier.frontend.sides > 1:
        raise InputError("a model of overlaps finds its own stretches: leave out --timeline")
    if (needs := Columns.of(classifier).names) != ["audio"]:
        raise InputError(f"a timeline has only audio, but this model needs {', '.join(needs[:10])}")
    window = WINDOW if window is None else window
    hop = window if hop is None else hop
    for name, value, least in (("window", window, SHORTEST_WINDOW), ("hop", hop, SHORTEST_HOP)):
        if not least <= value <= LONGEST_CLIP_SECONDS:
            raise InputError(f"{name} should be {least} to {LONGEST_CLIP_SECONDS} s, not {value:g}")

    items = as_items(given)
    clips: list[Clip | Signal] = []
    rows: list[tuple[str, float, float, int | None]] = []
    if isinstance(items[0], np.ndarray):
        signals = as_signals(items, rate)
        seconds = output.span([len(signal) / own for signal, own in signals])
        for at, (signal, own) in enumerate(signals):
            for start, end in windows(0.0, len(signal) / own, length=window, hop=hop):
                clips.append((signal[round(start * own) : round(end * own)], own))
                rows.append((f"array {at}", start, end, None))
    else:
        corpora = each(lambda own: read_recordings(own, classifier), sources(as_paths(items)))
        seconds = output.span(recording_seconds(corpora))
        for corpus in corpora:
            for name, (clip,) in corpus.examples[["name", "clips"]].itertuples(index=False):
                for start, end in windows(clip.start, clip.end, length=window, hop=hop):
                    clips.append(clip._replace(start=start, end=end))
                    rows.append((name, start, end, clip.channel))
    places = pd.DataFrame(rows, columns=["file", "start", "end", "channel"]).set_index("file")
    places = places.astype({"channel": "Int64"}).dropna(axis=1, how="all")
    table = answers(classifier.classes, streamed(classifier, clips, window), places)
    output.write(table, classifier, seconds, share_overlaps=True)
    return table
