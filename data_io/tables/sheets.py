"""The rows of a text table or a workbook, before anything is known about its columns."""

import csv
import datetime
import io
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import charset_normalizer

from eartune.data_io.errors import InputError, did_you_mean
from eartune.data_io.limits import MAX_TABLE_BYTES

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251"]
_SEPARATORS = ",;\t|"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Sheet:
    """One way to read a file: a workbook's sheet, or the text cut at one separator.

    `rows(lenient)` starts again at the top. A strict reading raises `csv.Error` at a stray quote.
    """

    rows: Callable[[bool], Iterator[list[str]]]
    name: str = ""
    separator: str = ""


def read_text(path: Path) -> str:
    """A user's text file, whether it was saved as UTF-8, UTF-16 or a Windows code page."""
    matches = charset_normalizer.from_bytes(
        _read_bytes(path), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    # The library ranks by how much like prose a reading is, which valid UTF-8 need not be.
    match = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if match is None:
        raise InputError(f"{path} is not text; save it as UTF-8")
    return str(match)


def read_sheets(path: Path) -> list[Sheet]:
    if _read_bytes(path, 4).startswith(_WORKBOOK_SIGNATURES):
        return _workbook(path)
    data = read_text(path).encode()
    return [Sheet(partial(_records, data, mark), separator=mark) for mark in _SEPARATORS]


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


def _records(data: bytes, separator: str, lenient: bool) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    if not lenient:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    return (_record(line, separator) for line in lines)


def _record(line: str, separator: str) -> list[str]:
    """A line on its own, so that a stray quote in a transcript cannot swallow the rows below."""
    line = line.rstrip("\r\n")
    for text in (line, line.replace(f'" {separator}', f'"{separator}').rstrip(" ")):
        try:
            return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            continue
    return line.split(separator)


def _workbook(path: Path) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    def rows(cells: list[list[object]], lenient: bool) -> Iterator[list[str]]:
        return ([_cell_text(cell) for cell in row] for row in cells)

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        grids: dict[str, list[list[object]]] = {
            sheet.name: [
                list(row)
                for row in book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
            ]
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    return [Sheet(partial(rows, cells), name=name) for name, cells in grids.items()]


def _cell_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.timedelta):
        return str(cell.total_seconds())
    return str(cell)
