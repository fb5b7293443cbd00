"""Answers for a long recording, window by window."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Clip
from eartune.models.classifier import Classifier
from eartune.models.signature import may_abstain
from eartune.search.deployment.answers import answer_table
from eartune.search.deployment.arguments import (
    Items,
    as_items,
    as_paths,
    as_signals,
    is_samples,
    seconds_of,
)
from eartune.search.deployment.examples import read_recordings, sources
from eartune.search.deployment.inference import Audio, infer_clips, signal_of
from eartune.search.deployment.output import Output, recording_lengths
from eartune.search.deployment.validation import read_all
from eartune.search.deployment.windows import Window, WindowFinder, window_and_hop, windows

BLOCK_SECONDS = 60


class Recording(NamedTuple):
    """Audio of any length, and the part of it that the timeline covers, in seconds."""

    name: str
    audio: Audio
    start: float
    end: float

    @property
    def channel(self) -> int | None:
        return self.audio.channel if isinstance(self.audio, Clip) else None

    def cut(self, start: float, end: float) -> Audio:
        if isinstance(self.audio, Clip):
            return self.audio._replace(start=start, end=end)
        samples, rate = self.audio
        return samples[round(start * rate) : round(end * rate)], rate


def _speech_windows(recording: Recording, length: float, hop: float) -> list[Window]:
    """Windows over the recording's stretches of speech. It is read a block at a time."""
    # The last block takes in any remainder of under a second, which might hold no sample.
    inner_edges = np.arange(recording.start + BLOCK_SECONDS, recording.end - 1, BLOCK_SECONDS)
    edges = [recording.start, *inner_edges.tolist(), recording.end]
    blocks = (signal_of(recording.cut(start, end)) for start, end in pairwise(edges))
    first_samples, rate = next(blocks)
    finder = WindowFinder(rate, length=length, hop=hop, follow_speech=True)
    found = finder.feed(first_samples)
    for samples, _ in blocks:
        found += finder.feed(samples)
    found += finder.finish()
    offset = recording.start
    return [(round(offset + start, 6), round(offset + end, 6)) for start, end in found]


def timeline(
    classifier: Classifier,
    given: Items,
    rate: int | None,
    *,
    window: float | None,
    hop: float | None,
    output: Output,
) -> pd.DataFrame:
    """The work of `Model.timeline`."""
    window, hop = window_and_hop(classifier, window, hop)
    items = as_items(given, rate, classifier)
    if is_samples(items[0]):
        recordings = [
            Recording(name, signal, 0.0, seconds_of(signal))
            for name, signal in as_signals(items, rate).items()
        ]
        output = output.for_recordings(recording.end for recording in recordings)
    else:
        read = partial(read_recordings, classifier=classifier)
        corpora = read_all(read, sources(as_paths(items)))
        recordings = [
            Recording(name, clip, clip.start, clip.end)
            for corpus in corpora
            for name, (clip,) in corpus.examples[["name", "clips"]].itertuples(index=False)
        ]
        output = output.for_recordings(recording_lengths(corpora))

    clips = []
    rows = []
    for recording in recordings:
        if may_abstain(classifier):
            spans = _speech_windows(recording, window, hop)
        else:
            spans = windows(recording.start, recording.end, length=window, hop=hop)
        for start, end in spans:
            clips.append(recording.cut(start, end))
            rows.append((recording.name, start, end, recording.channel))
    places = pd.DataFrame(rows, columns=["file", "start", "end", "channel"]).set_index("file")
    places = places.astype({"start": float, "end": float, "channel": "Int64"})
    if places["channel"].isna().all():
        places = places.drop(columns="channel")
    table = answer_table(classifier, infer_clips(classifier, clips, window), places)
    output.write(table, classifier, is_timeline=True)
    return table
