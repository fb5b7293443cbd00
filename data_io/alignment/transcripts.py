"""From plain transcripts and their recordings to words.csv."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from eartune.data_io.alignment.aligner import Aligner
from eartune.data_io.alignment.pronouncing import split_words
from eartune.data_io.errors import InputError, suggestion
from eartune.data_io.overlaps.activity import find_speech
from eartune.data_io.overlaps.columns import (
    DIALOGUE,
    SPEAKER,
    TIMES,
    Names,
    raise_all,
    read_spans,
    require,
)
from eartune.data_io.overlaps.cutting import Span, bridge
from eartune.data_io.overlaps.levels import measure
from eartune.data_io.overlaps.recordings import Recordings, Track, read_recordings
from eartune.data_io.tables.table import Table, read_table, write_csv

COLUMNS = {**DIALOGUE, **SPEAKER, **TIMES, "text": ("transcript", "transcription", "utterance")}
LONGEST_USUAL_TURN = 3600.0  # A row may hold all that a speaker says in a call.
MARGIN = 0.3  # These seconds are added around a turn or a stretch, whose edges are rough.


class Turn(NamedTuple):
    row: int
    words: list[str]
    span: Span | None


Turns = dict[str, dict[str, list[Turn]]]
"""By dialogue, then by speaker."""


@dataclass(frozen=True)
class Alignment:
    """What an alignment wrote: how many `dialogues` it covered, and how many `words` got times."""

    dialogues: int
    words: int
    unaligned: dict[int, int]
    """For each transcript row with words that did not fit the audio, how many were left out."""


def align(
    transcripts: Path,
    recordings: Path,
    output: Path,
    *,
    model: Path | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Alignment:
    """Write the time of each word. `progress` is told how many dialogues are done, of how many."""
    if output.exists():
        raise InputError(f"{output} already exists; remove it or choose another output")
    aligner = Aligner(model)
    names = Names()
    tracks, recording_table = read_recordings(recordings, names)
    turns, table = _read_turns(transcripts, names, None if recording_table.problems else tracks)
    raise_all(table, recording_table)

    rows = []
    unaligned: Counter[int] = Counter()
    for done, (dialogue, speakers) in enumerate(turns.items()):
        progress(done, len(turns))
        timed = []
        for speaker, passage, speech in _passages(speakers, tracks[dialogue]):
            words = [(turn.row, word) for turn in passage for word in turn.words]
            spans = aligner.align([word for _, word in words], tracks[dialogue][speaker], speech)
            timed += [(*span, speaker, words[index][1]) for index, span in spans.items()]
            unaligned.update(row for index, (row, _) in enumerate(words) if index not in spans)
        rows += [
            (dialogue, speaker, start, end, word) for start, end, speaker, word in sorted(timed)
        ]
    progress(len(turns), len(turns))
    if not rows:
        raise InputError(
            f"no word of {transcripts} could be aligned with the audio of {recordings}"
        )
    frame = pd.DataFrame(rows, columns=["dialogue", "speaker", "start", "end", "word"])
    write_csv(frame.round(3), output)
    return Alignment(len(turns), len(rows), dict(sorted(unaligned.items())))


def _passages(
    speakers: Mapping[str, list[Turn]], tracks: Mapping[str, Track]
) -> Iterator[tuple[str, list[Turn], list[Span]]]:
    """Turns to align in one go, with their speaker and the stretches in which they are said."""
    active: dict[str, list[Span]] = {}
    for speaker, turns in speakers.items():
        bounds = tracks[speaker].span
        timed = sorted((turn.span, turn) for turn in turns if turn.span)
        if len(timed) < len(turns):
            # Skipping the time that a speaker listens is faster, and keeps words out of it.
            if not active:
                active = dict(zip(tracks, find_speech(*measure([*tracks.values()])), strict=True))
            yield speaker, turns, bridge((_widen(span, bounds) for span in active[speaker]), 0.1)
            continue
        ends = [bounds.start, *(span.end for span, _ in timed)]
        starts = [*(span.start for span, _ in timed[1:]), bounds.end]
        for (span, turn), previous, following in zip(timed, ends, starts, strict=False):
            # The margin stops at the speaker's neighbouring turns.
            room = Span(min(previous, span.start), max(following, span.end))
            yield speaker, [turn], [_widen(span, room)]


def _widen(span: Span, bounds: Span) -> Span:
    return Span(max(span.start - MARGIN, bounds.start), min(span.end + MARGIN, bounds.end))


def _read_turns(path: Path, names: Names, recordings: Recordings | None) -> tuple[Turns, Table]:
    table = read_table(path, COLUMNS, required=["dialogue", "speaker", "text"])
    names.unify(table)
    named = table.cells[require(table, ["dialogue", "speaker"])]
    spans = {}
    if all(column in table.cells for column in TIMES):
        times = read_spans(table, longest=LONGEST_USUAL_TURN, optional=True)
        spans = {row: Span(start, end) for row, start, end in times.itertuples()}
    turns: Turns = {}
    if recordings is None:
        return turns, table
    for row, dialogue, speaker, text in named[["dialogue", "speaker", "text"]].itertuples():
        span = spans.get(row)
        tracks = recordings.get(dialogue)
        if tracks is None:
            fault = f"dialogue {dialogue} has no recording{suggestion(dialogue, recordings)}"
        elif speaker not in tracks:
            fault = f"{speaker} has no recording in {dialogue}{suggestion(speaker, tracks)}"
        else:
            fault = tracks[speaker].outside(span) if span else ""
        if fault:
            table.problems.append((row, fault))
        elif words := split_words(text):
            turns.setdefault(dialogue, {}).setdefault(speaker, []).append(Turn(row, words, span))
    return turns, table
