"""The columns that tables of audio share, with the other headers that they go by."""

from collections.abc import Sequence

from eartune.data_io.tables.spelling import canonical
from eartune.data_io.tables.table import Table

COLUMNS: dict[str, Sequence[str]] = {
    "file": (
        "path", "filepath", "audio_path", "wav_path", "audio_filepath", "audio_file", "wav_file",
        "filename", "fname", "audio", "wav", "files",
    ),
    "label": ("emotion", "class", "target", "addressee", "category", "labels", "class_name"),
    "speaker": (
        "speaker_id", "spk", "spk_id", "spkr", "speaker_name", "client_id", "actor", "actor_id",
        "subject_id", "participant", "participant_id", "talker", "subject", "speakers",
    ),
    "split": ("partition", "subset", "set", "part"),
    "fold": (),
    "start": (
        "start_time", "begin", "begin_time", "onset", "tmin", "start_s", "start_sec",
        "start_seconds", "start_ms",
    ),
    "end": ("end_time", "stop", "stop_time", "tmax", "end_s", "end_sec", "end_seconds", "end_ms"),
    "channel": ("chan",),
    "text": ("transcript", "transcription", "sentence"),
}  # fmt: skip
_NAMED_CHANNELS = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1, "": None, "mono": None}


def read_channels(table: Table) -> list[int | None]:
    """Each row's channel, counted from 0. None stands for the mean of all channels."""
    if "channel" not in table.headers:
        return [None] * len(table.cells)
    cells = table.cells["channel"]
    channels: dict[str, int | None] = {}
    for cell in cells.unique():
        if (number := cell.removesuffix(".0")).isdecimal():
            channels[cell] = int(number)
        elif canonical(cell) in _NAMED_CHANNELS:
            channels[cell] = _NAMED_CHANNELS[canonical(cell)]
    table.problems.extend(
        (row, f"channel is {cell!r}; expected a number from 0, left or right")
        for row, cell in cells[~cells.isin(channels)].items()
    )
    return [channels.get(cell) for cell in cells.tolist()]
