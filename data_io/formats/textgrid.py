"""Praat TextGrids, long and short, read and written with praatio."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path

import pandas as pd
from praatio.utilities.constants import INTERVAL_TIER
from praatio.utilities.errors import PraatioException
from praatio.utilities.textgrid_io import getTextgridAsStr, parseTextgridStr

from eartune.data_io.errors import InputError
from eartune.data_io.files import atomic
from eartune.data_io.formats.job import Format, Job, with_suffix
from eartune.data_io.tables.sheets import read_text

Interval = tuple[float, float, str]


def write_textgrid(path: Path, tiers: Mapping[str, Sequence[Interval]], seconds: float) -> None:
    """Write interval tiers for a recording of this length, to the nearest 0.1 ms.

    Praat allows no overlap within a tier, so an interval that overlaps an earlier one moves to a
    further tier: `NAME 2`, `NAME 3` and so on. Intervals of no length are left out.
    """
    named: dict[str, list[Interval]] = {}
    for name, intervals in tiers.items():
        number = 1
        for lane in _lanes(intervals):
            own = name
            while own in named or (own != name and own in tiers):
                number += 1
                own = f"{name} {number}"
            named[own] = lane
    end = max([seconds, *(lane[-1][1] for lane in named.values() if lane)])
    span = {"xmin": 0.0, "xmax": float(end)}
    grid = [{"class": INTERVAL_TIER, "name": n, "entries": e, **span} for n, e in named.items()]
    text = getTextgridAsStr({"tiers": grid, **span}, "long_textgrid", includeBlankSpaces=True)
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _lanes(intervals: Sequence[Interval]) -> list[list[Interval]]:
    """The intervals, spread over as few lists as will hold them without overlap."""
    lanes: list[list[Interval]] = [[]]
    for start, end, label in sorted(intervals):
        start, end = round(max(float(start), 0.0), 4), round(float(end), 4)
        if start < end:
            lane = next((lane for lane in lanes if not lane or lane[-1][1] <= start), None)
            if lane is None:
                lanes.append(lane := [])
            lane.append((start, end, label))
    return lanes


def _interval_tiers(path: Path) -> list[tuple[str, list[Interval]]]:
    # praatio cannot read the exponents that Praat writes for tiny times, and it drops the last
    # interval of a short file that has no final line break.
    text = re.sub(
        r"(?m)^(\s*(?:xmin|xmax|number|time) = )([\d.]+e[-+]?\d{1,2})(?=\s*$)",
        lambda match: f"{match[1]}{Decimal(match[2]):f}",
        re.sub(r"\r\n?", "\n", read_text(path).lstrip()),
    )
    try:
        return [
            (tier["name"].strip(), [(float(a), float(b), label) for a, b, label in tier["entries"]])
            for tier in parseTextgridStr(text + "\n")["tiers"]
            if tier["class"] == INTERVAL_TIER
        ]
    except (PraatioException, ValueError, LookupError, AttributeError) as error:
        raise InputError(
            f"{path} is not a readable TextGrid; in Praat, use Save as text file"
        ) from error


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
