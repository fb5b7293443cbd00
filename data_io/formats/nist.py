"""NIST's RTTM (who speaks when), STM (transcribed segments) and CTM (timed words)."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from eartune.data_io.formats.job import Format, Job, with_suffix
from eartune.data_io.formats.lines import numbered_lines, timed_rows

_LETTERS = {letter: str(number) for number, letter in enumerate("ABCDEFGH")}
_STM_GAPS = ("inter_segment_gap", "ignore_time_segment_in_scoring")


def _rttm(path: Path) -> pd.DataFrame:
    lines = ((number, line.split()) for number, line in numbered_lines(path))
    records = {number: fields for number, fields in lines if fields[0].upper() == "SPEAKER"}
    names = ["type", "recording", "channel", "start", "duration", "word", "subtype", "speaker"]
    rows = timed_rows(path, records, names, needed=8).drop(columns=["type", "word", "subtype"])
    return rows.assign(label=rows["speaker"])


def _stm(path: Path) -> pd.DataFrame:
    records = {number: line.split(maxsplit=5) for number, line in numbered_lines(path)}
    names = ["recording", "channel", "speaker", "start", "end", "text"]
    rows = timed_rows(path, records, names, needed=5)
    # Tags look like <o,f0,male>; a transcript may itself start with <unk> or <noise>.
    tagged = rows["text"].str.extract(r"^(?:<([^<>\s]*,[^<>\s]*|[oO])>\s*)?(.*)$").fillna("")
    rows = rows.assign(text=tagged[1], tags=tagged[0])
    gap = rows["speaker"].str.lower().isin(_STM_GAPS) | rows["text"].str.lower().isin(_STM_GAPS)
    return rows[~gap]


def _ctm(path: Path) -> pd.DataFrame:
    records = {number: line.split() for number, line in numbered_lines(path)}
    names = ["recording", "channel", "start", "duration", "text", "confidence"]
    rows = timed_rows(path, records, names, needed=5)
    return rows.assign(label=rows["text"])


def _with_audio(parse: Callable[[Path], pd.DataFrame]) -> Callable[[Job, list[Path]], pd.DataFrame]:
    def read(job: Job, paths: list[Path]) -> pd.DataFrame:
        parts = []
        for path in paths:
            rows, folder = parse(path), path.parent
            files = [job.recordings.locate(name, folder) for name in rows["recording"]]
            parts.append(rows.assign(file=files))
        rows = pd.concat(parts, ignore_index=True)
        return rows.assign(channel=_channels(rows))

    return read


def _channels(rows: pd.DataFrame) -> pd.Series:
    """Channels counted from 0. Where every recording has just 0 or 1, that is only a filler."""
    given = rows["channel"].str.upper()
    numbers = {name: int(name) for name in given.unique() if re.fullmatch("[0-9]+", name)}
    several = (given.groupby(rows["recording"]).nunique() > 1).any()
    meant = dict(_LETTERS)
    if numbers and (several or max(numbers.values()) > 1):
        first = min(1, *numbers.values())
        meant |= {name: str(number - first) for name, number in numbers.items()}
    return given.map(meant)


def _read_words(job: Job, paths: list[Path]) -> pd.DataFrame:
    """The words.csv of an overlap corpus, in which each channel is a speaker."""
    rows = pd.concat(map(_ctm, paths), ignore_index=True)
    rows = rows.rename(columns={"recording": "dialogue", "channel": "speaker", "text": "word"})
    return rows[["dialogue", "speaker", "start", "end", "word"]]


RTTM = Format(with_suffix("rttm"), _with_audio(_rttm))
STM = Format(with_suffix("stm"), _with_audio(_stm))
CTM = Format(with_suffix("ctm"), _with_audio(_ctm))
CTM_WORDS = Format(with_suffix("ctm"), _read_words)
