"""Kaldi data folders. A command in wav.scp is read for the file that it names, and never run."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from eartune.data_io.errors import InputError, raise_problems, some
from eartune.data_io.formats.job import Format, Job
from eartune.data_io.formats.lines import numbered_lines, timed_rows
from eartune.data_io.tables.part_names import part_in

# For each decoder, the arguments that leave the speech and its times as they are: those that
# stand alone, and those that take a value.
_DECODERS = {
    "cat": ("-", ""),
    "flac": ("-[cdsf]+|--(decode|stdout|silent|totally-silent)", ""),
    "sph2pipe": ("-[pua]", "-[fc]"),
    "sox": (r"-|-[GRDq]|-[rbcV]\d+|-twav", "-[trbce]|rate|channels|remix"),
    "ffmpeg": ("-|pipe:1?|-(i|y|vn|nostdin|hide_banner)", "-(f|ar|ac|ab|acodec|c:a|v|loglevel)"),
}
_CHANNEL_OPTIONS = {"sph2pipe": "-c", "sox": "remix"}
_COLUMNS = {"spk": "speaker", "emo": "emotion", "lang": "language", "dur": "duration"}


def _find(job: Job) -> list[Path]:
    found = [path for path in job.files if path.name == "wav.scp"]
    folders = {path.parent for path in found}
    # A data folder holds parts of itself for parallel jobs, in split4/1 and so on.
    return [path for path in found if folders.isdisjoint(path.parent.parents)]


def _read(job: Job, paths: list[Path]) -> pd.DataFrame:
    commands: list[str] = []
    rows = pd.concat([_read_folder(job, path.parent, commands) for path in paths])
    if commands:
        job.notes.append(
            f"wav.scp makes {some(commands)} with commands that do more than decode one file. "
            "Eartune runs no commands: save each one's output at the path in the manifest."
        )
    return rows.reset_index(drop=True)


def _read_folder(job: Job, folder: Path, commands: list[str]) -> pd.DataFrame:
    if not (folder / "wav.scp").is_file():
        raise InputError(f"{folder} has no wav.scp")
    files = {}
    channels = {}
    for recording, entry in _pairs(folder / "wav.scp").items():
        name = entry
        channel = ""
        if entry.endswith("|"):
            # Not RECORDING.wav, which may be the very file that the command alters.
            name, channel = decoded_file(entry) or (f"{recording}-piped", "")
            if name == f"{recording}-piped" and not job.recordings.find(name, folder):
                commands.append(recording)
        files[recording] = job.recordings.locate(name, folder)
        channels[recording] = channel
    if (folder / "segments").is_file():
        rows = _segments(folder / "segments", files)
    else:
        rows = pd.DataFrame({"utterance": list(files), "recording": list(files)})
    rows["file"] = rows["recording"].map(files)
    rows["channel"] = rows["recording"].map(channels)
    if "segment_channel" in rows:
        of_segment = rows.pop("segment_channel")
        rows["channel"] = rows["channel"].where(rows["channel"] != "", of_segment)
    if (folder / "text").is_file():
        rows["text"] = rows["utterance"].map(_pairs(folder / "text"))
    for prefix, key in (("utt", "utterance"), ("spk", "speaker")):
        for path in sorted(folder.glob(f"{prefix}2*")):
            column = _COLUMNS.get(path.name[4:], path.name[4:])
            if key in rows and column not in (*rows, "utt") and not path.suffix:
                rows[column] = rows[key].map(_pairs(path))
    part = part_in(folder.name)
    # One folder alone is a corpus to be split, whatever its name.
    if part and job.source in folder.parents:
        rows["split"] = part
    return rows


def _segments(path: Path, recordings: Iterable[str]) -> pd.DataFrame:
    records = {number: line.split() for number, line in numbered_lines(path)}
    for fields in records.values():
        if fields[3:] and re.fullmatch(r"-1(\.0*)?", fields[3]):  # It runs to the recording's end.
            fields[3] = ""
    names = ["utterance", "recording", "start", "end", "segment_channel"]
    rows = timed_rows(path, records, names, needed=2)
    unknown = rows["recording"][~rows["recording"].isin(list(recordings))]
    raise_problems(
        path, [(row, f"wav.scp has no recording {name}") for row, name in unknown.items()]
    )
    return rows


def _pairs(path: Path) -> dict[str, str]:
    pairs: dict[str, str] = {}
    problems = []
    for number, line in numbered_lines(path):
        key, value = [*line.split(maxsplit=1), ""][:2]
        if pairs.setdefault(key, value) != value:
            problems.append((number, f"{key} is also on an earlier line, with another value"))
    raise_problems(path, problems)
    return pairs


def decoded_file(command: str) -> tuple[str, str] | None:
    """The file and channel that a pipeline only decodes; None if it does anything more.

    >>> decoded_file("sph2pipe -f wav -p -c 2 sw02001.sph |")
    ('sw02001.sph', '1')
    >>> decoded_file("sox a.wav -t wav - speed 0.9 |")
    """
    try:
        stages = [shlex.split(stage) for stage in command.rstrip("| ").split("|")]
    except ValueError:
        return None
    operands = []
    channel = ""
    for stage in stages:
        arguments = iter(stage)
        program = Path(next(arguments, "")).name
        if program not in _DECODERS:
            return None
        alone, with_value = _DECODERS[program]
        for argument in arguments:
            if re.fullmatch(with_value, argument):
                value = next(arguments, "")
                if argument == _CHANNEL_OPTIONS.get(program) and not channel:
                    if not re.fullmatch("[1-9]", value):
                        return None
                    channel = str(int(value) - 1)
            elif not re.fullmatch(alone, argument):
                operands.append(argument)
    if len(operands) != 1 or re.search("^-|[$`]", operands[0]):
        return None
    return operands[0], channel


KALDI = Format(_find, _read)
