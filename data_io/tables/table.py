"""The one reader and the one writer of users' tables."""

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eartune.data_io.corpus import Indices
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
from eartune.data_io.tables.headers import Header, check_header, find_header, header_key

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
    notes: list[str] = field(default_factory=list)
    """What the user should know although it is no error, such as which rows were left out."""

    @classmethod
    def of_column(cls, cells: pd.Series, *, comma_is_decimal: bool = False) -> Self:
        """A table of no file, whose one column is named `cells`."""
        return cls(Path(), cells.to_frame("cells"), comma_is_decimal=comma_is_decimal)

    def column(self, name: str) -> pd.Series:
        """The column's cells, or empty ones if the table lacks it."""
        if name in self.cells:
            return self.cells[name]
        return pd.Series("", self.cells.index, dtype="str")

    def user_headers(self) -> list[str]:
        """The columns' names, as the user's file has them."""
        return [self.headers.get(name, name) for name in self.cells]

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
        wanted = header_key(header)
        for column, name in [*self.headers.items(), *((name, name) for name in self.cells)]:
            if header_key(name) == wanted:
                return column
        return None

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


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    *,
    required: Sequence[str] = (),
    renamed: Mapping[str, str] = {},
) -> Table:
    """Read delimited text, a workbook, JSON or Parquet, as people save them.

    `columns` maps our names to their usual aliases, the preferred one first; `renamed` maps our
    names to the headers that the user says they have, or to "" for a column not to be used.
    """
    unknown = [name for name in renamed if name not in columns]
    raise_problems(
        "columns", [(name, f"unknown column{suggestion(name, columns)}") for name in unknown]
    )
    wanted = {ours: [header_key(theirs)] if theirs else [] for ours, theirs in renamed.items()}
    for ours, aliases in columns.items():
        wanted.setdefault(ours, [header_key(name) for name in (ours, *aliases)])
    header = find_header(path, wanted, required)
    header = header._replace(names=[re.sub(f"^'(?={_FORMULA})", "", name) for name in header.names])
    check_header(path, header, required, renamed)
    problems: list[Problem] = []
    cells = _read_cells(header, _rows_below(path, header, problems), reserved=wanted)
    headers = {ours: header.names[position] for ours, position in header.positions.items()}
    return Table(path, cells, problems, headers, comma_is_decimal=header.sheet.separator == ";")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the frame, without its index, so that no spreadsheet runs its text as a formula."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _NEEDS_APOSTROPHE.match(cell) else cell

    safe = frame.rename(columns=as_text)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = map(as_text, frame.iloc[:, position])
            safe.isetitem(position, pd.Series(cells, frame.index, object))
    text = safe.to_csv(index=False, lineterminator="\r\n")
    with atomic(path) as temporary:
        # Excel takes a file without a byte-order mark for the local code page.
        temporary.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _rows_below(path: Path, header: Header, problems: list[Problem]) -> Iterator[list[str]]:
    """The rows under the header, each padded or cut to its width."""
    width = len(header.names)
    for row, cells in header.sheet.numbered_rows():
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


def _read_cells(
    header: Header, all_rows: Iterator[list[str]], reserved: Container[str]
) -> pd.DataFrame:
    """The rows that hold something. No other column may take one of the `reserved` names."""
    width = len(header.names)
    cells = _as_one_array(all_rows)
    is_filled = np.asarray(pc.not_equal(cells, "")).reshape(-1, width)
    rows = np.flatnonzero(is_filled.any(axis=1))
    if width > 1:
        rows = np.setdiff1d(rows, _repeated_headers(header, cells, rows), assume_unique=True)

    our_names = {position: name for name, position in header.positions.items()}
    columns: dict[str, object] = {}
    for position, user_name in enumerate(header.names):
        if not user_name and not is_filled[:, position].any():
            continue
        name = our_names.get(position) or user_name or f"column {position + 1}"
        if position not in our_names and (name in columns or name in reserved):
            name = f"{name} (column {position + 1})"
        columns[name] = pd.array(cells.take(rows * width + position), dtype="str")
    return pd.DataFrame(columns, index=rows + header.row + 1)


def _as_one_array(rows: Iterator[list[str]]) -> pa.Array:
    """All the cells, row after row. Arrow holds one in a few bytes, and Python in over fifty."""
    stream = chain.from_iterable(rows)
    chunks = [pa.array([], pa.large_string())]
    while batch := list(islice(stream, _CELLS_AT_ONCE)):
        chunk = pc.utf8_trim_whitespace(pa.array(batch, pa.large_string()))
        if pc.any(pc.starts_with(chunk, "'")).as_py():
            chunk = pc.replace_substring_regex(chunk, f"^'({_FORMULA})", r"\1", max_replacements=1)
        chunks.append(chunk)
    return pa.concat_arrays(chunks)


def _repeated_headers(header: Header, cells: pa.Array, rows: Indices) -> Indices:
    """Those of the rows that equal the header, as happens where files were joined."""
    width = len(header.names)
    for position, name in enumerate(header.names):
        if len(rows):
            rows = rows[np.asarray(pc.equal(cells.take(rows * width + position), name))]
    return rows
