"""EmoDB, RAVDESS and CREMA-D, whose file names are codes. They share names for emotions."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from eartune.data_io.audio.signals import format_rank
from eartune.data_io.errors import InputError, some
from eartune.data_io.formats.job import Format, Job

_EMODB_EMOTIONS = {
    "W": "anger",
    "L": "boredom",
    "E": "disgust",
    "A": "fear",
    "F": "happiness",
    "T": "sadness",
    "N": "neutral",
}
_EMODB_MEN = ("03", "10", "11", "12", "15")
_RAVDESS_EMOTIONS = (
    *("neutral", "calm", "happiness", "sadness"),
    *("anger", "fear", "disgust", "surprise"),
)
_CREMA_D_EMOTIONS = {
    "ANG": "anger",
    "DIS": "disgust",
    "FEA": "fear",
    "HAP": "happiness",
    "NEU": "neutral",
    "SAD": "sadness",
}
_CREMA_D_INTENSITIES = {"LO": "low", "MD": "medium", "HI": "high"}


def _emodb(speaker: str, sentence: str, emotion: str) -> dict[str, str]:
    return {
        "label": _EMODB_EMOTIONS[emotion.upper()],
        "speaker": speaker,
        "gender": "male" if speaker in _EMODB_MEN else "female",
        "statement": sentence,
    }


def _ravdess(vocal: str, emotion: str, strength: str, sentence: str, actor: str) -> dict[str, str]:
    return {
        "label": _RAVDESS_EMOTIONS[int(emotion) - 1],
        "speaker": actor,
        "gender": "male" if int(actor) % 2 else "female",
        "statement": sentence,
        "intensity": "normal" if strength == "01" else "strong",
        "vocal": "speech" if vocal == "01" else "song",
    }


def _crema_d(actor: str, sentence: str, emotion: str, intensity: str) -> dict[str, str]:
    return {
        "label": _CREMA_D_EMOTIONS[emotion.upper()],
        "speaker": actor,
        "statement": sentence,
        "intensity": _CREMA_D_INTENSITIES.get(intensity.upper(), "unspecified"),
    }


def _layout(stem: str, decode: Callable[..., dict[str, str]]) -> Format:
    code = re.compile(stem, re.IGNORECASE)

    def find(job: Job) -> list[Path]:
        files = job.audio_files
        coded = [file for file in files if code.fullmatch(file.stem)]
        return files if len(coded) > len(files) / 2 else []

    def read(job: Job, paths: list[Path]) -> pd.DataFrame:
        rows = {}
        others = []
        # A widely shared copy of RAVDESS holds every file twice, and CREMA-D has three formats.
        for path in sorted(paths, key=format_rank):
            if (match := code.fullmatch(path.stem)) and path.stem not in rows:
                rows[path.stem] = {"file": str(path), **decode(*match.groups())}
            else:
                others.append(path.name)
        if not rows:
            raise InputError(f"these files are not named as in that corpus: {some(others)}")
        if others:
            job.notes.append(f"Left out second copies and files with other names: {some(others)}.")
        return pd.DataFrame(rows.values())

    return Format(find, read)


EMODB = _layout(r"(\d\d)([ab]\d\d)([WLEAFTN])[a-z]", _emodb)
CREMA_D = _layout(r"(1\d{3})_([A-Z]{3})_(ANG|DIS|FEA|HAP|NEU|SAD)_(\w\w?)", _crema_d)
RAVDESS = _layout(r"03-(0[12])-(0[1-8])-(0[12])-(0[12])-0[12]-(\d\d)", _ravdess)
