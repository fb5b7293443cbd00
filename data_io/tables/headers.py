"""Finding a table's header, and which of its columns are the ones that a reader knows."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from eartune.data_io.errors import InputError, Problem, raise_problems, suggestion
from eartune.data_io.tables.sheets import Sheet, read_sheets

_HEADER_WITHIN = 100
_WIDE = 100
# Headers that hold one of these probably mean the column, but not surely enough to use them.
_TELLING_WORDS = {
    "file": "file|path|audio|wav",
    "label": "label|class|emotion|binary|diagnosis",
    "speaker": "speaker|spkr|spk|subject|participant|patient|actor|talker",
    "split": "split|partition",
    "fold": "fold(?!er)",
}


class Header(NamedTuple):
    sheet: Sheet
    row: int
    names: list[str]
    positions: dict[str, int]
    """Where each recognised column stands, by our name for it."""


def header_key(header: str) -> str:
    """What stays of a header without its case, spacing, punctuation and a unit of seconds.

    >>> header_key(" Speaker ID"), header_key("Start (s)")
    ('speakerid', 'start')
    """
    folded = unicodedata.normalize("NFKC", header).casefold().strip()
    return re.sub(r"[(\[](s|secs?|seconds)[)\]]$|[\W_]", "", folded)


def likely_headers(column: str, headers: Sequence[str]) -> list[str]:
    """The headers that may well stand for one of our columns, to suggest to the user.

    >>> likely_headers("speaker", ["FileName", "SpkrID", "Gender"])
    ['SpkrID']
    """
    words = _TELLING_WORDS.get(column)
    return [header for header in headers if words and re.search(words, header_key(header))]


def find_header(path: Path, wanted: Mapping[str, Sequence[str]], required: Sequence[str]) -> Header:
    """The row near the top that names the most known columns, whatever the separator or sheet.

    `wanted` has the keys of the headers that each of our columns may have, the preferred one first.
    """

    def matches(header: Header) -> tuple[int, int]:
        return len(header.positions.keys() & set(required)), len(header.positions)

    def rank(header: Header) -> tuple[int, int, int]:
        return *matches(header), len(header.names) - header.names.count("")

    candidates_of_sheets = [_candidates(sheet, wanted) for sheet in read_sheets(path)]
    headers = [max(candidates, key=rank) for candidates in candidates_of_sheets if candidates]
    if not headers:
        raise InputError(f"{path} is empty")
    best = max(headers, key=rank)
    sheets = [header.sheet.name for header in headers if matches(header) == matches(best)]
    if best.positions and best.sheet.name and len(sheets) > 1:
        raise InputError(
            f"{path} has such a table on several sheets ({', '.join(sheets)}); keep one"
        )
    return best


def check_header(
    path: Path, header: Header, required: Sequence[str], renamed: Mapping[str, str]
) -> None:
    """Raise unless the required and the renamed columns are there, and no known one is double."""
    found = [name for name in header.names if name]
    problems: list[Problem] = []
    row = header.row or None
    for column in dict.fromkeys([*required, *filter(renamed.get, renamed)]):
        if column in header.positions:
            continue
        if renamed.get(column):
            text = f"no column is named {renamed[column]}{suggestion(renamed[column], found)}"
        else:
            likely = next(iter(likely_headers(column, found)), "YOUR_COLUMN")
            text = (
                f"there is no {column} column among {', '.join(found[:30])[:600]}; rename one, "
                f"or name it in the study with `columns: {{{column}: {likely}}}`"
            )
        problems.append((row, text))
    for position in header.positions.values():
        name = header.names[position]
        if header.names.count(name) > 1:
            problems.append((row, f"several columns are named {name}"))
    raise_problems(path, problems)


def _candidates(sheet: Sheet, wanted: Mapping[str, Sequence[str]]) -> list[Header]:
    """Each row at the top of the sheet that is not empty, as the header that it would be."""
    known_keys = set(chain.from_iterable(wanted.values()))
    candidates: list[Header] = []
    for row, cells in islice(sheet.numbered_rows(), 1 if sheet.has_schema else _HEADER_WITHIN):
        names = [cell.strip() for cell in cells]
        if not any(names):
            continue
        keys = [header_key(name) for name in names] if _may_be_header(names, candidates) else []
        positions = {} if known_keys.isdisjoint(keys) else _positions(keys, wanted)
        candidates.append(Header(sheet, row, names, positions))
    return candidates


def _may_be_header(cells: list[str], above: list[Header]) -> bool:
    """Spares the rows of a table with thousands of columns, once a header has been seen."""
    if len(cells) < _WIDE:
        return True
    return not any(header.positions and len(header.names) >= len(cells) for header in above)


def _positions(keys: list[str], wanted: Mapping[str, Sequence[str]]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for column, aliases in wanted.items():
        free = [
            position
            for alias in aliases
            for position, key in enumerate(keys)
            if key == alias and position not in positions.values()
        ]
        if free:
            positions[column] = free[0]
    return positions
