"""Formats that hold one record to a line, with fields between spaces or tabs."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from eartune.data_io.errors import Problem, raise_problems
from eartune.data_io.tables.sheets import read_text
from eartune.data_io.tables.table import Table

Records = Mapping[int, Sequence[str]]


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines with their numbers, but for empty ones and comments."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip()) and not line.startswith((";;", "# ")):
            yield number, line


def timed_rows(path: Path, records: Records, names: Sequence[str], *, needed: int) -> pd.DataFrame:
    """The records, by line number, with `start` and `end` in seconds.

    `names` holds `start`, and `end` or `duration`. Only the first `needed` fields must be there.
    """
    expected = ", ".join(names[:needed])
    problems: list[Problem] = [
        (number, f"has {len(fields)} fields; expected {expected}")
        for number, fields in records.items()
        if len(fields) < needed
    ]
    padding = [""] * len(names)
    complete = {
        number: [*fields, *padding][: len(names)]
        for number, fields in records.items()
        if len(fields) >= needed
    }
    cells = pd.DataFrame(list(complete.values()), list(complete), list(names), dtype="str")
    table = Table(path, cells, problems, comma_is_decimal=True)
    rows = with_seconds(table)
    if names.index("start") < needed:
        reported = {number for number, _ in problems}
        untimed = rows.index[rows["start"].isna() | rows["end"].isna()]
        problems += [(row, "has no start or no end") for row in untimed if row not in reported]
    raise_problems(path, problems)
    return rows


def with_seconds(table: Table) -> pd.DataFrame:
    """The table's cells with `start` and `end` as floats; faults go to its `problems`."""
    start = table.seconds("start")
    if "duration" in table.cells and "end" not in table.cells:
        end = (start + table.seconds("duration")).round(9)
        cells = table.cells.drop(columns="duration")
    else:
        end = table.seconds("end")
        cells = table.cells
    table.problems += [
        (number, f"end ({end[number]:g}) is before start ({start[number]:g})")
        for number in start.index[end < start]
    ]
    return cells.assign(start=start, end=end)
