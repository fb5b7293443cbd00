"""Praat TextGrids, long and short.

praatio writes them. Its reader drops the sign of a time, and takes some labels for structure, so
they are read here as Praat defines them: as a sequence of numbers and quoted texts.
"""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from praatio.utilities.constants import INTERVAL_TIER
from praatio.utilities.textgrid_io import getTextgridAsStr

from eartune.data_io.errors import InputError
from eartune.data_io.files import atomic
from eartune.data_io.formats.job import Format, Job, with_suffix
from eartune.data_io.tables.sheets import read_text

Interval = tuple[float, float, str]

# A quote inside a text is doubled, but some programs forget that, so only one at a line's end
# closes the text. All else, such as `xmin =` or a comment after `!`, is only there for people.
_TOKEN = re.compile(
    r'"(?P<text>(?:""|[^"]|"(?![ \t]*(?:!.*)?$))*+)"'
    r"|(?P<number>[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)(?!\S)"
    r'|!.*|[^\s="]+',
    re.MULTILINE,
)


def write_textgrid(path: Path, tiers: Mapping[str, Sequence[Interval]], seconds: float) -> None:
    """Write interval tiers for a recording of this length, to the nearest 0.1 ms.

    Praat allows no overlap within a tier, so an interval that overlaps an earlier one moves to a
    further tier: `NAME 2`, `NAME 3` and so on. Intervals of no length are left out.
    """
    named: dict[str, list[Interval]] = {}
    for name, intervals in tiers.items():
        number = 1
        for lane in _lanes(intervals):
            lane_name = name
            while lane_name in named or (lane_name != name and lane_name in tiers):
                number += 1
                lane_name = f"{name} {number}"
            named[lane_name] = lane
    end = max([seconds, *(lane[-1][1] for lane in named.values() if lane)])
    span = {"xmin": 0.0, "xmax": float(end)}
    grid = [
        {"class": INTERVAL_TIER, "name": name, "entries": lane, **span}
        for name, lane in named.items()
    ]
    text = getTextgridAsStr({"tiers": grid, **span}, "long_textgrid", includeBlankSpaces=True)
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _lanes(intervals: Sequence[Interval]) -> list[list[Interval]]:
    """The intervals, spread over as few lists as will hold them without overlap."""
    lanes: list[list[Interval]] = [[]]
    for start, end, label in sorted(intervals):
        start = round(max(float(start), 0.0), 4)
        end = round(float(end), 4)
        if start < end:
            lane = next((lane for lane in lanes if not lane or lane[-1][1] <= start), None)
            if lane is None:
                lane = []
                lanes.append(lane)
            lane.append((start, end, label))
    return lanes


def _interval_tiers(path: Path) -> list[tuple[str, list[Interval]]]:
    """Each interval tier's name, and its labelled intervals as far as they lie after time 0."""
    values = _Values(re.sub(r"\r\n?", "\n", read_text(path)))
    tiers = []
    try:
        if not values.text().startswith("ooTextFile") or values.text() != "TextGrid":
            raise ValueError("it is another kind of file")
        values.numbers()  # These are the grid's times and its number of tiers.
        while values:
            kind = values.text()
            name = values.text()
            if kind == INTERVAL_TIER:
                tiers.append((name, _intervals(values)))
            else:
                _skip_points(values)
    except (ValueError, IndexError) as error:
        raise InputError(
            f"{path} is not a readable TextGrid; in Praat, use Save as text file"
        ) from error
    return tiers


def _intervals(values: "_Values") -> list[Interval]:
    _, _, count, *times = values.numbers()
    intervals = []
    while times:
        start, end = times
        intervals.append((max(start, 0.0), end, values.text()))
        times = values.numbers()
    if len(intervals) < count:
        raise ValueError("the tier is cut short")
    return [(start, end, label) for start, end, label in intervals if label and end > 0]


def _skip_points(values: "_Values") -> None:
    _, _, _, *time = values.numbers()
    while time:
        values.text()
        time = values.numbers()


class _Values:
    """The numbers and texts of a Praat file, which are taken from the front."""

    def __init__(self, content: str) -> None:
        self._values: deque[float | str] = deque()
        for token in _TOKEN.finditer(content):
            if token["number"]:
                self._values.append(float(token["number"]))
            elif token["text"] is not None:
                self._values.append(token["text"].replace('""', '"').strip())

    def __bool__(self) -> bool:
        return bool(self._values)

    def text(self) -> str:
        value = self._values.popleft()
        if not isinstance(value, str):
            raise ValueError(f"expected a text, but found {value}")
        return value

    def numbers(self) -> list[float]:
        """All the numbers up to the next text."""
        numbers = []
        while self._values and isinstance(self._values[0], float):
            numbers.append(float(self._values.popleft()))
        return numbers


def _read(job: Job, paths: list[Path]) -> pd.DataFrame:
    tiers = [(path, *tier) for path in paths for tier in _interval_tiers(path)]
    names = [name for _, name, _ in tiers]
    chosen = job.choose_tiers(names, default=names)
    job.note_unused(paths, {path for path, name, filled in tiers if name in chosen and filled})
    rows = []
    for path, name, intervals in tiers:
        if name in chosen and intervals:
            file = job.recordings.locate(path.stem, path.parent)
            rows += [(file, *interval, name) for interval in intervals]
    return pd.DataFrame(rows, columns=["file", "start", "end", "label", "tier"])


TEXTGRID = Format(with_suffix("textgrid"), _read, has_tiers=True)
