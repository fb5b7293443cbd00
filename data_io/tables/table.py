"""The one reader and the one writer of users' tables."""

import csv
import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eartune.data_io.errors import InputError, Problem, raise_problems, suggestion
from eartune.data_io.files import atomic
from eartune.data_io.limits import MAX_ROWS
from eartune.data_io.tables.cells import (
    Doubles,
    is_missing,
    parse_numbers,
    parse_plain,
    parse_seconds,
)
from eartune.data_io.tables.sheets import Sheet, read_sheets

_HEADER_WITHIN = 100
_CELLS_AT_ONCE = 200_000
# A spreadsheet runs text that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = r"['\s]*[=+\-@]"
_NEEDS_APOSTROPHE = re.compile(rf"(?![+-]?[0-9]+(\.[0-9]+)?\Z){_FORMULA}", re.ASCII)


@dataclass
class Table:
    """A user's table as stripped text, indexed by the row numbers of their file."""

    path: Path
    cells: pd.DataFrame
    """Recognised columns under our names, the others under their own."""
    problems: list[Problem] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    """The user's own header for each recognised column."""
    comma_is_decimal: bool = False

    def numbers(self, column: str) -> pd.Series:
        """The column as floats, NaN where empty. Unreadable cells are noted in `problems`."""
        return self._parse(column, parse_numbers, "a number such as 1250.5", finite=False)

    def seconds(self, column: str) -> pd.Series:
        """Like `numbers`, for times such as 62.5, 0:01:02.5 or 0 days 00:01:02.5."""
        times = self._parse(column, parse_seconds, "a time such as 62.5 or 0:01:02.5", finite=True)
        if header_key(self.headers.get(column, column)).endswith("ms"):
            return times.mask(self.cells[column].str.fullmatch(r"[\d.,\s]+"), times / 1000)
        return times

    def find(self, header: str) -> str | None:
        """The column that the user means by this name, be it theirs or ours."""
        if header in self.cells and header not in self.headers:
            return header
        names = [*self.headers.items(), *((name, name) for name in self.cells)]
        return next((name for name, own in names if header_key(own) == header_key(header)), None)

    def _parse(
        self, column: str, parse: Callable[..., Doubles], expected: str, *, finite: bool
    ) -> pd.Series:
        text = pa.chunked_array(pa.array(self.cells[column], pa.large_string())).combine_chunks()
        values = parse_plain(text)
        if values is None:
            values = parse(text, comma_is_decimal=self.comma_is_decimal)
        unread = ~np.isfinite(values) if finite else np.isnan(values)
        if unread.any():
            values[unread] = np.nan
            header = self.headers.get(column, column)
            self.problems.extend(
                (row, f"{header} is {cell!r}; expected {expected}")
                for row, cell in self.cells[column][unread & ~is_missing(text)].items()
            )
        return pd.Series(values, index=self.cells.index, name=column)


class _Header(NamedTuple):
    sheet: Sheet
    row: int
    names: list[str]
    positions: dict[str, int]


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    *,
    required: Sequence[str] = (),
    renamed: Mapping[str, str] = {},
) -> Table:
    """Read a CSV, TSV or workbook as people save them.

    `columns` maps our names to their usual aliases, the preferred one first; `renamed` maps our
    names to the headers that the user says they have, or to "" for a column not to be used.
    """
    raise_problems(
        "columns",
        [(k, f"unknown column{suggestion(k, columns)}") for k in renamed if k not in columns],
    )
    wanted = {ours: [header_key(theirs)] if theirs else [] for ours, theirs in renamed.items()}
    for ours, aliases in columns.items():
        wanted.setdefault(ours, [header_key(name) for name in (ours, *aliases)])
    header = _find_header(path, wanted, required)
    _check_header(path, header, required, renamed)
    try:
        cells, problems = _read_cells(path, header, wanted, lenient=False)
    except csv.Error:
        cells, problems = _read_cells(path, header, wanted, lenient=True)
    headers = {ours: header.names[at] for ours, at in header.positions.items()}
    return Table(path, cells, problems, headers, comma_is_decimal=header.sheet.separator == ";")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the frame, without its index, so that no spreadsheet runs its text as a formula."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _NEEDS_APOSTROPHE.match(cell) else cell

    safe = frame.rename(columns=as_text)
    for at, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(at, pd.Series(map(as_text, frame.iloc[:, at]), frame.index, object))
    text = safe.to_csv(index=False, lineterminator="\r\n")
    with atomic(path) as temporary:
        # Excel takes a file without a byte-order mark for the local code page.
        temporary.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def header_key(header: str) -> str:
    """What stays of a header without its case, spacing, punctuation and a unit of seconds.

    >>> header_key(" Speaker ID"), header_key("Start (s)")
    ('speakerid', 'start')
    """
    folded = unicodedata.normalize("NFKC", header).casefold().strip()
    return re.sub(r"[(\[](s|secs?|seconds)[)\]]$|[\W_]", "", folded)


def _find_header(path: Path, wanted: dict[str, list[str]], required: Sequence[str]) -> _Header:
    """The row near the top that names the most known columns, whatever the separator or sheet."""

    def rank(header: _Header) -> tuple[int, int, int]:
        known = header.positions
        width = sum(map(bool, header.names))
        return sum(name in known for name in required), len(known), width

    known = set(chain.from_iterable(wanted.values()))
    best_of_sheets = []
    for sheet in read_sheets(path):
        rows: list[_Header] = []
        for row, cells in enumerate(islice(sheet.rows(True), _HEADER_WITHIN), 1):
            names = [cell.strip() for cell in cells]
            keys = [header_key(name) for name in names] if _may_be_header(names, rows) else []
            positions: dict[str, int] = {}
            if not known.isdisjoint(keys):
                for ours, aliases in wanted.items():
                    places = (at for alias in aliases for at, k in enumerate(keys) if k == alias)
                    free = [at for at in places if at not in positions.values()]
                    if free:
                        positions[ours] = free[0]
            if any(names):
                rows.append(_Header(sheet, row, names, positions))
        if rows:
            best_of_sheets.append(max(rows, key=rank))
    if not best_of_sheets:
        raise InputError(f"{path} is empty")
    best = max(best_of_sheets, key=rank)
    rivals = [
        h.sheet.name for h in best_of_sheets if h.sheet.name and rank(h)[:2] == rank(best)[:2]
    ]
    if best.positions and len(rivals) > 1:
        raise InputError(
            f"{path} has such a table on several sheets ({', '.join(rivals)}); keep one"
        )
    return best._replace(names=[re.sub(f"^'(?={_FORMULA})", "", name) for name in best.names])


def _may_be_header(cells: list[str], above: list[_Header]) -> bool:
    """Spares the rows of a table with thousands of columns, once a header has been seen."""
    return len(cells) < 100 or not any(h.positions and len(h.names) >= len(cells) for h in above)


def _check_header(
    path: Path, header: _Header, required: Sequence[str], renamed: Mapping[str, str]
) -> None:
    found = [name for name in header.names if name]
    problems: list[Problem] = []
    for ours in dict.fromkeys([*required, *filter(renamed.get, renamed)]):
        if ours in header.positions:
            continue
        if renamed.get(ours):
            text = f"no column is named {renamed[ours]}{suggestion(renamed[ours], found)}"
        else:
            text = (
                f"there is no {ours} column among {', '.join(found[:30])[:600]}; rename one, "
                f"or name it in the study with `columns: {{{ours}: YOUR_COLUMN}}`"
            )
        problems.append((header.row, text))
    for at in header.positions.values():
        if header.names.count(header.names[at]) > 1:
            problems.append((header.row, f"several columns are named {header.names[at]}"))
    raise_problems(path, problems)


def _read_cells(
    path: Path, header: _Header, reserved: Container[str], *, lenient: bool
) -> tuple[pd.DataFrame, list[Problem]]:
    width = len(header.names)
    problems: list[Problem] = []

    def padded() -> Iterator[list[str]]:
        for row, cells in enumerate(header.sheet.rows(lenient), 1):
            if row <= header.row:
                continue
            if row > MAX_ROWS + header.row:
                raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
            if len(cells) != width:
                if any(cell.strip() for cell in cells[width:]):
                    text = f"has {len(cells)} cells, but the header has {width}"
                    problems.append((row, f"{text}; quote text that holds the separator"))
                cells = (cells + [""] * width)[:width]
            yield cells

    # Arrow holds a cell in a few bytes, and a Python string takes over fifty.
    stream = chain.from_iterable(padded())
    chunks = [pa.array([], pa.large_string())]
    while batch := list(islice(stream, _CELLS_AT_ONCE)):
        chunk = pc.utf8_trim_whitespace(pa.array(batch, pa.large_string()))
        if pc.any(pc.starts_with(chunk, "'")).as_py():
            chunk = pc.replace_substring_regex(chunk, f"^'({_FORMULA})", r"\1", max_replacements=1)
        chunks.append(chunk)
    flat = pa.concat_arrays(chunks)
    del chunks

    filled = np.asarray(pc.not_equal(flat, "")).reshape(-1, width)
    rows = np.flatnonzero(filled.any(axis=1))
    repeats = rows  # of the header, as where files were joined
    for at, name in enumerate(header.names):
        if len(repeats):
            repeats = repeats[np.asarray(pc.equal(flat.take(repeats * width + at), name))]
    rows = np.setdiff1d(rows, repeats if width > 1 else [], assume_unique=True)

    ours = {at: name for name, at in header.positions.items()}
    columns: dict[str, object] = {}
    for at, own in enumerate(header.names):
        if own or filled[:, at].any():
            name = ours.get(at) or own or f"column {at + 1}"
            if at not in ours and (name in columns or name in reserved):
                name = f"{name} (column {at + 1})"
            columns[name] = pd.array(flat.take(rows * width + at), dtype="str")
    return pd.DataFrame(columns, index=rows + header.row + 1), problems
