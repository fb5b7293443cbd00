"""recordings.csv: which channel of which file holds each speaker of a dialogue."""

from pathlib import Path
from typing import NamedTuple

from eartune.data_io.audio.signals import END_TOLERANCE, AudioError, AudioInfo, probe, read_clip
from eartune.data_io.corpus import Clip, Floats
from eartune.data_io.errors import SHOWN_PROBLEMS, InputError
from eartune.data_io.overlaps.columns import DIALOGUE, MILLISECONDS, SPEAKER, Names, require
from eartune.data_io.overlaps.cutting import Span
from eartune.data_io.paths import FileFinder
from eartune.data_io.tables import columns
from eartune.data_io.tables.table import Table, read_table

COLUMNS = {
    **DIALOGUE,
    **SPEAKER,
    "file": columns.COLUMNS["file"],
    "channel": columns.COLUMNS["channel"],
    "offset": (),
}
LOWEST_RATE = 8000
SHORTEST_CLIP = 0.01
STEREO_SPEAKERS = ("left", "right")


class Track(NamedTuple):
    """One speaker's audio. Its `span`, and those that it is given, are on the dialogue's clock."""

    file: str
    channel: int | None
    span: Span

    def clip(self, span: Span) -> Clip:
        """The part of the span that was recorded; for a span just off the edge, the edge itself."""
        offset = self.span.start
        seconds = self.span.end - self.span.start
        start = max(min(span.start - offset, seconds - SHORTEST_CLIP), 0)
        end = min(max(span.end - offset, SHORTEST_CLIP), seconds)
        return Clip(self.file, round(start, 6), round(end, 6), self.channel)

    def read(self, span: Span, rate: int) -> Floats:
        return read_clip(self.clip(span), rate)[0]

    def outside(self, span: Span) -> str:
        """Why the span is not in the recording; empty if it is."""

        def holds(start: float, end: float) -> bool:
            return self.span.start - END_TOLERANCE <= start and end <= self.span.end + END_TOLERANCE

        if holds(*span):
            return ""
        reason = (
            f"{span.start:.10g} to {span.end:.10g} s is outside {Path(self.file).name}, which runs "
            f"from {self.span.start:.2f} to {self.span.end:.2f} s"
        )
        # Any time of over 1000 s fits somewhere when it is divided by 1000, but not any length.
        if span.end - span.start >= 20 and holds(span.start / 1000, span.end / 1000):
            return f"{reason}: {MILLISECONDS}"
        return reason


Recordings = dict[str, dict[str, Track]]
"""By dialogue, then by speaker."""


def stereo_tracks(file: Path) -> dict[str, Track]:
    info = probe(file)
    if info.channels != 2:
        has = "is mono" if info.channels == 1 else f"has {info.channels} channels"
        raise InputError(
            f"{file} {has}, and a call needs two channels, one for each speaker; "
            "give a stereo file, or a recordings.csv with each speaker's file and channel"
        )
    if fault := _format_fault(info, 0):
        raise InputError(f"{file} {fault}")
    span = Span(0.0, info.seconds)
    path = str(file.absolute())
    return {speaker: Track(path, channel, span) for channel, speaker in enumerate(STEREO_SPEAKERS)}


def read_recordings(path: Path, names: Names) -> tuple[Recordings, Table]:
    """The tracks of the valid rows, and the table with its problems, for the caller to raise."""
    required = ["dialogue", "speaker", "file"]
    table = read_table(path, COLUMNS, required=required)
    names.unify(table)
    cells = table.cells[require(table, required)]
    if table.cells.empty:
        table.problems.append((None, "it lists no recordings"))
    offsets = table.seconds("offset").fillna(0.0).to_dict() if "offset" in cells else {}
    channels = dict(zip(table.cells.index, columns.read_channels(table), strict=True))
    faulty = {row for row, _ in table.problems}
    finder = FileFinder(path.parent, cells["file"].tolist())

    infos: dict[str, AudioInfo] = {}
    rows: dict[tuple[str, str], int] = {}
    recordings: Recordings = {}
    for row, dialogue, speaker, typed in cells[required].itertuples():
        if (earlier := rows.setdefault((dialogue, speaker), row)) != row:
            table.problems.append((row, f"{speaker} of {dialogue} is also in row {earlier}"))
            continue
        file = finder.find(typed)
        channel = channels[row]
        offset = offsets.get(row, 0.0)
        if file is None:
            hint = finder.hint(typed) if len(table.problems) < SHOWN_PROBLEMS else ""
            table.problems.append((row, f"{typed} does not exist{hint}"))
        if file is None or row in faulty:
            continue
        try:
            info = infos[file] = infos.get(file) or probe(file)
        except AudioError as error:
            table.problems.append((row, f"{typed} {error.reason}"))
            continue
        tracks = recordings.setdefault(dialogue, {})
        track = Track(file, channel, Span(offset, offset + info.seconds))
        if fault := _sharing_fault(track, info, tracks) or _format_fault(info, channel):
            table.problems.append((row, f"{typed} {fault}"))
        else:
            tracks[speaker] = track
    if not table.problems:
        for (dialogue, speaker), row in rows.items():
            if fault := _offset_fault(speaker, recordings[dialogue]):
                table.problems.append((row, fault))
    return recordings, table


def _format_fault(info: AudioInfo, channel: int | None) -> str:
    if channel is not None and channel >= info.channels:
        if info.channels == 1:
            return f"is mono, so it has no channel {channel} (channels count from 0)"
        return f"has no channel {channel}: it has {info.channels}, counted from 0"
    if info.rate < LOWEST_RATE:
        return f"has a rate of {info.rate} Hz; expected {LOWEST_RATE} or more"
    return "" if info.seconds >= SHORTEST_CLIP else "holds no sound"


def _sharing_fault(track: Track, info: AudioInfo, others: dict[str, Track]) -> str:
    for speaker, other in others.items():
        if other.file != track.file:
            continue
        if info.channels == 1:
            return f"is mono and also holds {speaker}; two channels or two files are needed"
        if None in (track.channel, other.channel) or track.channel == other.channel:
            return f"also holds {speaker}; give each speaker their own channel, counted from 0"
    return ""


def _offset_fault(speaker: str, tracks: dict[str, Track]) -> str:
    start, end = tracks[speaker].span
    others = [track.span for name, track in tracks.items() if name != speaker]
    if start and others and not any(start < other.end and other.start < end for other in others):
        return (
            f"at offset {start:.10g} s it shares no time with the dialogue's other recordings; "
            "give seconds, not milliseconds"
        )
    return ""
