"""The rows of a table's file, in any of its forms, before anything is known about its columns."""

import datetime
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from eartune.data_io.errors import InputError, did_you_mean
from eartune.data_io.limits import MAX_TABLE_BYTES
from eartune.data_io.tables.delimited import delimited_rows
from eartune.data_io.tables.records import json_rows, parquet_rows

TABLE_SUFFIXES = frozenset({
    ".csv", ".tsv", ".tab", ".txt", ".psv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods",
    ".json", ".jsonl", ".ndjson", ".parquet",
})  # fmt: skip
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251"]
_SEPARATORS = ",;\t|"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_SIGNATURE = b"PAR1"
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True)
class Sheet:
    """One way to read a file, such as a workbook's sheet, or the text cut at one separator."""

    rows: Callable[[], Iterator[list[str]]]
    """Each call starts again at the top."""
    name: str = ""
    separator: str = ""
    has_schema: bool = False
    """The first row holds the columns' names, and it is no row of the user's file."""

    def numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows, with the numbers that they have in the user's file."""
        return enumerate(self.rows(), 0 if self.has_schema else 1)


def read_text(path: Path) -> str:
    """A user's text file, whether it was saved as UTF-8, UTF-16 or a Windows code page."""
    matches = charset_normalizer.from_bytes(
        _read_bytes(path), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    # The library ranks by how much like prose a reading is, which valid UTF-8 need not be.
    # Its own choice would garble a table with minus signs or one-character Chinese labels.
    match = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if match is None:
        raise InputError(f"{path} is not text; save it as UTF-8")
    return str(match)


def read_sheets(path: Path) -> list[Sheet]:
    """The ways to read this file. Its content tells its form, whatever its suffix."""
    signature = _read_bytes(path, 4)
    if signature in _WORKBOOK_SIGNATURES:
        return _workbook(path)
    if signature == _PARQUET_SIGNATURE:
        return [Sheet(lambda: _as_text(parquet_rows(path)), has_schema=True)]
    text = read_text(path)
    if _JSON_START.match(text):
        return [Sheet(partial(_as_text, json_rows(path, text)), has_schema=True)]
    utf8 = text.encode()  # A text stream would take four bytes for each character.
    return [Sheet(partial(delimited_rows, utf8, mark), separator=mark) for mark in _SEPARATORS]


def _read_bytes(path: Path, count: int = -1) -> bytes:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_TABLE_BYTES >> 30} GB")
        with path.open("rb") as file:
            return file.read(count)
    except FileNotFoundError:
        hint = did_you_mean(path.name, (file.name for file in path.parent.glob("*")))
        raise InputError(f"{path} does not exist{hint}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


def _workbook(path: Path) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    sheets = []
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        for entry in book.sheets_metadata:
            if entry.visible == SheetVisibleEnum.Visible and entry.typ == SheetTypeEnum.WorkSheet:
                sheet = book.get_sheet_by_name(entry.name, load_merged_cells=False)
                cells = sheet.to_python(skip_empty_area=False)
                sheets.append(Sheet(partial(_as_text, cells), name=entry.name))
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    return sheets


def _as_text(rows: Iterable[Sequence[object]]) -> Iterator[list[str]]:
    return ([cell_text(cell) for cell in row] for row in rows)


def cell_text(cell: object) -> str:
    """A typed cell as a text file would have it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, np.ndarray | np.generic):
        return cell_text(cell.tolist())
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float) and math.isnan(cell):
        return ""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.timedelta):
        return str(cell.total_seconds())
    if isinstance(cell, dict) and "path" in cell:
        return cell_text(cell["path"])  # This is how Hugging Face stores an audio column.
    if isinstance(cell, dict | list | tuple):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)
