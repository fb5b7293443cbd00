"""Finding the overlaps of unlabelled calls, from word times or from speech activity."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from eartune.data_io.audio.signals import is_audio
from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, suggestion
from eartune.data_io.overlaps.activity import find_speech
from eartune.data_io.overlaps.columns import Names, raise_all
from eartune.data_io.overlaps.cutting import ROUNDING, Span, Speech, bridge
from eartune.data_io.overlaps.examples import Overlap, make_corpus
from eartune.data_io.overlaps.levels import FRAME_RATE, are_one_sound, measure
from eartune.data_io.overlaps.live_activity import LiveActivity
from eartune.data_io.overlaps.options import OverlapOptions
from eartune.data_io.overlaps.recordings import COLUMNS as RECORDING_COLUMNS
from eartune.data_io.overlaps.recordings import Recordings, Track, read_recordings, stereo_tracks
from eartune.data_io.overlaps.words import COLUMNS as WORD_COLUMNS
from eartune.data_io.overlaps.words import Words, read_words
from eartune.data_io.tables.table import Table, read_table

LONGEST_PAUSE = 0.2  # A longer pause ends a speaker's spurt.
SHORTEST_OVERLAP = 0.1
FOUND = ["dialogue", "start", "end", "overlapper", "overlappee"]


def find_overlaps(call: Path, options: OverlapOptions, words: Path | None = None) -> Corpus:
    """The overlaps of a stereo file, a recordings.csv or a words.csv, as unlabelled examples.

    Word times decide where there are any. Otherwise speech activity does, which with `first` is
    judged as it would be in a live call. The paths in `options` are not used.
    """
    recordings, spoken = _read_call(call, words)
    overlaps: list[Overlap] = []
    for dialogue in recordings or spoken or ():
        if spoken is not None:
            speech = {speaker: _spans(words) for speaker, words in spoken[dialogue].items()}
        elif recordings is not None:
            speech = _detect_speech(recordings[dialogue], as_live=options.first is not None)
        overlaps += sorted(overlaps_in(dialogue, speech))
    overlaps = [overlap._replace(row=row) for row, overlap in enumerate(overlaps, 1)]
    columns = pd.DataFrame(overlaps, columns=Overlap._fields)[FOUND].astype("str")
    return make_corpus(call.stem, call, overlaps, columns, spoken, recordings, options)


def overlaps_in(dialogue: str, speech: Mapping[str, Sequence[Span]]) -> Iterator[Overlap]:
    """From where one speaker starts a spurt during another's, to where the first of them stops."""
    spurts = sorted(
        (span.start, speaker, span.end)
        for speaker, spans in speech.items()
        for span in bridge(spans, LONGEST_PAUSE)
    )
    talking_until: dict[str, float] = {}
    for start, speaker, end in spurts:
        for other, other_end in talking_until.items():
            until = min(end, other_end)
            if until - start >= SHORTEST_OVERLAP - ROUNDING:
                yield Overlap(dialogue, round(start, 6), round(until, 6), speaker, other)
        talking_until[speaker] = end


def _spans(speech: Speech) -> list[Span]:
    return [Span(word.start, word.end) for word in speech.words]


def _detect_speech(tracks: Mapping[str, Track], *, as_live: bool) -> dict[str, list[Span]]:
    origin, levels = measure(list(tracks.values()), resample=not as_live)
    # A mono mix saved as stereo would pass for cross-talk throughout, and so for a polite call.
    if len(levels) == 2 and are_one_sound(*levels):
        files = " and ".join(dict.fromkeys(track.file for track in tracks.values()))
        raise InputError(
            f"both channels of {files} hold the same sound; each speaker needs their own"
        )
    if not as_live:
        return dict(zip(tracks, find_speech(origin, levels), strict=True))
    activity = LiveActivity(len(tracks), origin)
    activity.feed(levels)
    return dict(zip(tracks, activity.stretches, strict=True))


def _read_call(call: Path, words: Path | None) -> tuple[Recordings | None, Words | None]:
    names = Names()
    if is_audio(call):
        tracks = stereo_tracks(call)
        if words is None:
            return {call.stem: tracks}, None
        spoken, word_table = read_words(words, names)
        raise_all(word_table)
        dialogue = next(iter(spoken)) if len(spoken) == 1 else call.stem
        if dialogue not in spoken:
            raise InputError(f"{words} has no dialogue {dialogue}{suggestion(dialogue, spoken)}")
        recordings = {dialogue: _match_channels(tracks, spoken[dialogue], words)}
        table = None
    elif _holds_words(call):
        if words is not None and words != call:
            raise InputError(f"{call} and {words} both hold words; give one, or the call's audio")
        spoken, word_table = read_words(call, names)
        raise_all(word_table)
        return None, spoken
    else:
        recordings, table = read_recordings(call, names)
        table.problems += [
            (row, f"{name} has one recording; each of two speakers needs a channel or a file")
            for row, name in table.cells["dialogue"].drop_duplicates(keep=False).items()
        ]
        if words is None:
            raise_all(table)
            return recordings, None
        spoken, word_table = read_words(words, names)
    if table is None or not table.problems:
        _check_words(spoken, recordings, word_table)
    raise_all(table, word_table)
    return recordings, spoken


def _holds_words(path: Path) -> bool:
    cells = read_table(path, {**RECORDING_COLUMNS, **WORD_COLUMNS}).cells
    return "word" in cells or "file" not in cells


def _match_channels(
    tracks: Mapping[str, Track], speakers: Mapping[str, Speech], words: Path
) -> dict[str, Track]:
    """Give each speaker the channel that is the louder during their words."""
    if len(speakers) > 2:
        raise InputError(
            f"{words} names {len(speakers)} speakers ({', '.join(speakers)}), "
            "but the call has two channels"
        )
    left, right = tracks.values()
    _, levels = measure([left, right])
    left_advantage = levels[0] - levels[1]
    left_advantage -= left_advantage.mean()

    def advantage_during_words(speaker: str) -> float:
        return sum(
            left_advantage[int(word.start * FRAME_RATE) : int(word.end * FRAME_RATE)].sum()
            for word in speakers[speaker].words
        )

    from_left_to_right = sorted(speakers, key=advantage_during_words, reverse=True)
    return dict(zip(from_left_to_right, (left, right), strict=False))


def _check_words(words: Words, recordings: Recordings, table: Table) -> None:
    for dialogue, tracks in recordings.items():
        if dialogue not in words:
            table.problems.append((None, f"no dialogue {dialogue}{suggestion(dialogue, words)}"))
        for speaker, speech in words.get(dialogue, {}).items():
            if speaker not in tracks:
                text = f"{speaker} has no recording in {dialogue}{suggestion(speaker, tracks)}"
                table.problems += [(word.row, text) for word in speech.words[:1]]
                continue
            for word in speech.words:
                if fault := tracks[speaker].outside(Span(word.start, word.end)):
                    table.problems.append((word.row, fault))
