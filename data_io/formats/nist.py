"""NIST's RTTM (who speaks when), STM (transcribed segments) and CTM (timed words)."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from eartune.data_io.formats.job import Format, Job, with_suffix
from eartune.data_io.formats.lines import numbered_lines, timed_rows

_LETTERS = {letter: str(number) for number, letter in enumerate("ABCDEFGH")}
_STM_GAPS = ("inter_segment_gap", "ignore_time_segment_in_scoring")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DECIMAL = re.compile(r"\d*[.,]\d+")
_CHANNEL = re.compile(r"\d{1,2}|[A-H]")
_MISSING = ("<NA>", "NA")


def _split_at_times(
    lines: dict[int, list[str]], usual: int
) -> dict[int, tuple[list[str], list[str]]]:
    """Each line's words before its two times, and its words from the times on.

    The times usually start at this position, but a space in a name moves them to the right. A name
    may end in a whole number, as `Speaker 1` does, so decimals are sought first.
    """

    def first_pair(words: list[str], kind: re.Pattern[str]) -> int | None:
        for position in range(usual, len(words) - 1):
            if kind.fullmatch(words[position]) and kind.fullmatch(words[position + 1]):
                return position
        return None

    positions = {number: first_pair(words, _DECIMAL) for number, words in lines.items()}
    if None in positions.values():
        positions = {number: first_pair(words, _NUMBER) for number, words in lines.items()}
    divided = {}
    for number, words in lines.items():
        position = positions[number] or usual
        divided[number] = (words[:position], words[position:])
    return divided


def _words_of(path: Path) -> dict[int, list[str]]:
    return {number: line.split() for number, line in numbered_lines(path)}


def _joined(words: list[str]) -> list[str]:
    """These words as one field, or no field if there are none."""
    return [" ".join(words)] if words else []


def _rttm(path: Path) -> pd.DataFrame:
    lines = {
        number: words for number, words in _words_of(path).items() if words[0].upper() == "SPEAKER"
    }
    records = {}
    for number, (before, after) in _split_at_times(lines, usual=3).items():
        speaker = after[4:]
        # A confidence and a look-ahead time may follow the speaker's name.
        for _ in range(2):
            if len(speaker) > 1 and (speaker[-1] in _MISSING or _DECIMAL.fullmatch(speaker[-1])):
                speaker.pop()
        recording = _joined(before[1:-1])
        records[number] = [before[0], *recording, *before[1:][-1:], *after[:4], *_joined(speaker)]
    names = ["type", "recording", "channel", "start", "duration", "word", "subtype", "speaker"]
    rows = timed_rows(path, records, names, needed=8).drop(columns=["type", "word", "subtype"])
    return rows.assign(label=rows["speaker"])


def _stm(path: Path) -> pd.DataFrame:
    records = {}
    for number, (before, after) in _split_at_times(_words_of(path), usual=3).items():
        # The channel stands between the recording and the speaker, and either may hold spaces.
        channels = (
            index for index in range(1, len(before) - 1) if _CHANNEL.fullmatch(before[index])
        )
        channel = next(channels, 1)
        records[number] = [
            *_joined(before[:channel]),
            *before[channel : channel + 1],
            *_joined(before[channel + 1 :]),
            *after[:2],
            *_joined(after[2:]),
        ]
    names = ["recording", "channel", "speaker", "start", "end", "text"]
    rows = timed_rows(path, records, names, needed=5)
    # Tags look like <o,f0,male>; a transcript may itself start with <unk> or <noise>.
    tagged = rows["text"].str.extract(r"^(?:<([^<>\s]*,[^<>\s]*|[oO])>\s*)?(.*)$").fillna("")
    rows = rows.assign(text=tagged[1], tags=tagged[0])
    gap = rows["speaker"].str.lower().isin(_STM_GAPS) | rows["text"].str.lower().isin(_STM_GAPS)
    return rows[~gap]


def _ctm(path: Path) -> pd.DataFrame:
    records = {}
    for number, (before, after) in _split_at_times(_words_of(path), usual=2).items():
        # The word runs up to its confidence, which further fields may follow.
        end = min(len(after), 3)
        while end < len(after) and not (after[end] in _MISSING or _NUMBER.fullmatch(after[end])):
            end += 1
        recording = _joined(before[:-1])
        records[number] = [*recording, before[-1], *after[:2], *_joined(after[2:end]), *after[end:]]
    names = ["recording", "channel", "start", "duration", "text", "confidence"]
    rows = timed_rows(path, records, names, needed=5)
    return rows.assign(label=rows["text"])


def _with_audio(parse: Callable[[Path], pd.DataFrame]) -> Callable[[Job, list[Path]], pd.DataFrame]:
    def read(job: Job, paths: list[Path]) -> pd.DataFrame:
        parts = []
        for path in paths:
            rows = parse(path)
            files = [job.recordings.locate(name, path.parent) for name in rows["recording"]]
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
