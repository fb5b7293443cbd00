"""The rows of text whose cells stand between separators, with no row lost to a stray quote.

A transcript may open a quotation and never close it, or close it some rows later. A plain CSV
reader then takes all the lines in between for one cell.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator

_NUMBER = re.compile(r"[+-]?\d[\d.,:]*")
_FILE_NAME = re.compile(r".+\.([a-z]\w{1,3})", re.IGNORECASE)


def delimited_rows(utf8: bytes, separator: str) -> Iterator[list[str]]:
    """The cells of each row. A quoted cell may hold separators and line breaks.

    >>> list(delimited_rows(b'a.wav,"It opens\\nb.wav,and closes"', ","))
    [['a.wav', '"It opens'], ['b.wav', 'and closes"']]
    """
    lines = io.TextIOWrapper(io.BytesIO(utf8), encoding="utf-8", newline="")
    if b'"' in utf8:
        return _rows_with_quotes(_Lines(lines), separator)
    return (line.rstrip("\r\n").split(separator) for line in lines)


def _rows_with_quotes(lines: "_Lines", separator: str) -> Iterator[list[str]]:
    width = 0
    while True:
        try:
            for cells in _reader(lines, separator):
                if _swallows_cells(cells, lines.taken, separator, width):
                    break
                lines.taken.clear()
                width = len(cells) or width
                yield cells
            else:
                return
        except csv.Error:
            pass
        yield _cells_of_line(lines.give_back_all_but_first(), separator)


class _Lines:
    """An iterator over lines that keeps those of the current row, so they can be read again."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.taken: list[str] = []
        self._unread = iter(lines)
        self._given_back: deque[str] = deque()

    def __iter__(self) -> Iterator[str]:
        while self._given_back:
            self.taken.append(self._given_back.popleft())
            yield self.taken[-1]
        for line in self._unread:
            self.taken.append(line)
            yield line

    def give_back_all_but_first(self) -> str:
        first, *others = self.taken
        self._given_back.extendleft(reversed(others))
        self.taken.clear()
        return first


def _reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _swallows_cells(cells: list[str], lines: list[str], separator: str, width: int) -> bool:
    """Whether two stray quotes, and not a quoted cell, made one row of these lines."""
    if len(lines) == 1:
        return separator == "\t" and len(cells) < width == lines[0].count("\t") + 1
    if separator == "\t" and any("\t" in cell for cell in cells):
        return True  # Prose may have line breaks, but it has no tabs as well.
    rows = [_cells_of_line(line, separator) for line in lines if line.strip()]
    if len(cells) == 1 or any(len(row) < len(cells) for row in rows):
        return False
    # Lines are rows of their own if some column has a number, or a file's name, in each of them.
    columns = (set(map(_kind_of, column)) for column in zip(*rows, strict=False))
    return any(len(kinds) == 1 and kinds != {""} for kinds in columns)


def _kind_of(cell: str) -> str:
    if _NUMBER.fullmatch(cell.strip()):
        return "number"
    return "file" if _FILE_NAME.fullmatch(cell.strip()) else ""


def _cells_of_line(line: str, separator: str) -> list[str]:
    """A line that is read on its own. A quote that fits no rule is a part of the text."""
    line = line.rstrip("\r\n")
    without_padding = line.replace(f'" {separator}', f'"{separator}').rstrip(" ")
    for text in (line, without_padding):
        try:
            cells = next(_reader([text], separator))
        except csv.Error:
            continue
        if not any("\t" in cell for cell in cells) or separator != "\t":
            return cells
    return line.split(separator)
