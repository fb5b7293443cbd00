"""From overlaps to a corpus: the same for labelled ones and for those found in a new call."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from eartune.data_io.corpus import Corpus
from eartune.data_io.overlaps.cutting import Span, Speech, cut
from eartune.data_io.overlaps.options import OverlapOptions
from eartune.data_io.overlaps.recordings import Recordings
from eartune.data_io.overlaps.words import Words


class Overlap(NamedTuple):
    dialogue: str
    start: float
    end: float
    overlapper: str
    overlappee: str
    row: int = 0
    label: str = ""
    split: str = ""

    def key(self) -> str:
        """The identity of an overlap that has no audio to be known by."""
        times = (f"{self.start:.3f}", f"{self.end:.3f}")
        identity = (self.dialogue, *times, self.overlapper, self.overlappee)
        return hashlib.blake2b("\0".join(identity).encode(), digest_size=16).hexdigest()


def make_corpus(
    name: str,
    source: Path,
    overlaps: Sequence[Overlap],
    columns: pd.DataFrame,
    words: Words | None,
    recordings: Recordings | None,
    options: OverlapOptions,
) -> Corpus:
    """The overlaps must already be known to lie within their recordings."""
    clips = []
    texts = []
    for overlap in overlaps:
        tracks = (recordings or {}).get(overlap.dialogue, {})
        speeches = (words or {}).get(overlap.dialogue, {})
        speakers = [overlap.overlapper, overlap.overlappee]
        if options.channels == "channel":
            channels = {speaker: track.channel or 0 for speaker, track in tracks.items()}
            speakers.sort(key=lambda speaker: (channels.get(speaker, 0), speaker))
        span = Span(overlap.start, overlap.end)
        speech_of_speakers = [speeches.get(speaker, Speech()) for speaker in speakers]
        window, transcripts = cut(span, speech_of_speakers, options)
        clips.append(tuple(tracks[speaker].clip(window) for speaker in speakers if tracks))
        texts.append(() if words is None else transcripts)

    text_columns = {
        "name": [f"{overlap.dialogue} {overlap.start:.10g}" for overlap in overlaps],
        "label": [overlap.label for overlap in overlaps],
        "group": [overlap.dialogue for overlap in overlaps],
        "split": [overlap.split for overlap in overlaps],
        "fold": [""] * len(overlaps),
    }
    if recordings is None:
        text_columns["key"] = [overlap.key() for overlap in overlaps]
    examples = pd.DataFrame(text_columns, dtype="str")
    examples.insert(0, "row", pd.Series([overlap.row for overlap in overlaps], dtype="int64"))
    examples["clips"] = pd.Series(clips, dtype=object)
    examples["texts"] = pd.Series(texts, dtype=object)
    values = pd.DataFrame(index=examples.index)
    return Corpus(name, source, "dialogue", examples, columns.reset_index(drop=True), values)
