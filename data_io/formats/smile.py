"""openSMILE's feature tables: ARFF, SMILExtract's CSV, and the Python package's CSV.

SMILExtract writes string attributes, which SciPy's ARFF reader lacks, and attribute types that
are not valid ARFF, so the header is read here. It often writes one file for each clip, with one
row of 6,373 features, so values are parsed by row rather than by column.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from eartune.data_io.errors import InputError, Problem, raise_problems, some
from eartune.data_io.formats.job import Format, Job, head
from eartune.data_io.formats.lines import numbered_lines, with_seconds
from eartune.data_io.tables.cells import Doubles, is_missing, parse_numbers, parse_plain
from eartune.data_io.tables.headers import header_key
from eartune.data_io.tables.sheets import read_sheets
from eartune.data_io.tables.table import Table

_FEATURE = re.compile("_sma|PerSec|SegmentLength|SoundLevel|__Turn_", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""")
_ARFF_VALUE = re.compile(
    r"""\s*(?:'((?:\\.|''|[^'\\])*)'\s*|"((?:\\.|[^"\\])*)"\s*|([^,]*))(?:,|\Z)"""
)
# Other backslashes stay, since some programs write Windows paths without escaping them.
_ARFF_ESCAPE = re.compile(r"""\\(['"\\%])""")
_OUR_NAMES = {"name": "name", "file": "file", "start": "start", "frametime": "start", "end": "end"}
_HEADER_WITHIN = 20


class _Rows(NamedTuple):
    names: tuple[str, ...]
    cells: Iterable[tuple[int, list[str]]]
    """Each row, with its number in the file."""
    comma_is_decimal: bool = False


def _find_arff(job: Job) -> list[Path]:
    # SMILExtract's -O option writes ARFF whatever the suffix.
    return [
        path
        for path in job.files
        if path.suffix.casefold() == ".arff"
        or (path.suffix.casefold() == ".csv" and "@relation" in head(path).lower())
    ]


def _find_csv(job: Job) -> list[Path]:
    def has_features(text: str) -> bool:
        return len(_FEATURE.findall(text)) > 1 and "@relation" not in text

    tables = [path for path in job.files if path.suffix.casefold() in (".csv", ".tsv")]
    return [path for path in tables if has_features(head(path))]


def _arff(path: Path) -> _Rows:
    lines = ((number, line) for number, line in numbered_lines(path) if line[0] != "%")
    names = []
    for _, line in lines:
        if attribute := _ATTRIBUTE.match(line):
            names.append("".join(attribute.groups("")))
        elif names and line.lower() == "@data":
            break
    else:
        raise InputError(f"{path} is not ARFF: it needs @attribute lines and then @data")
    # The last attribute is the class, unless openSMILE was told to write none.
    if not _FEATURE.search(names[-1]) and "label" not in names:
        names[-1] = "label"
    return _Rows(tuple(names), ((number, _arff_values(line)) for number, line in lines))


def _arff_values(line: str) -> list[str]:
    r"""The values of a data line, which may stand in either kind of quotes.

    >>> _arff_values(r"'O\'Brien, P.wav', 1.5")
    ["O'Brien, P.wav", '1.5']
    """
    values: list[str] = []
    for match in _ARFF_VALUE.finditer(line):
        single, double, bare = match.groups()
        if bare is None:
            quoted = double if single is None else single
            values.append(
                _ARFF_ESCAPE.sub(r"\1", quoted) if "\\" in quoted else quoted.replace("''", "'")
            )
        else:
            values.append(bare)
        if not match[0].endswith(","):
            break
    return values


def _csv(path: Path) -> _Rows:
    """The table under the row with the most feature names, whatever the separator."""
    candidates = []
    for sheet in read_sheets(path):
        top = islice(sheet.numbered_rows(), _HEADER_WITHIN)
        for number, cells in top:
            if len(cells) > 1 and _FEATURE.search(" ".join(cells)):
                candidates.append((sheet, number, cells))
                break
    if not candidates:
        raise InputError(f"{path} has no column with the name of an openSMILE feature")
    sheet, header, names = max(candidates, key=lambda candidate: len(candidate[2]))
    below = islice(sheet.numbered_rows(), header, None)
    rows = ((number, cells) for number, cells in below if cells != names and "".join(cells).strip())
    return _Rows(tuple(names), rows, sheet.separator == ";")


@lru_cache(maxsize=1)
def _columns(names: tuple[str, ...]) -> tuple[dict[str, int], dict[str, int]]:
    """The positions of the features, and of the other columns, by name."""
    features = {}
    others = {}
    for position, name in enumerate(map(str.strip, names)):
        if _FEATURE.search(name):
            features[name] = position
        elif name:
            others[_OUR_NAMES.get(header_key(name), name)] = position
    return features, others


def _parse(path: Path, table: _Rows) -> tuple[pd.DataFrame, list[Doubles]]:
    """The columns that describe each row, and each row's features."""
    features, others = _columns(table.names)
    if not features:
        raise InputError(f"{path} has no column with the name of an openSMILE feature")
    positions = pa.array(features.values())
    needed = max([*features.values(), *others.values()]) + 1
    described = {}
    values = []
    problems: list[Problem] = []
    for number, cells in table.cells:
        if len(cells) < needed or "".join(cells[len(table.names) :]).strip():
            problems.append((number, f"has {len(cells)} values; expected {len(table.names)}"))
            continue
        text = pa.array([cell.strip() for cell in cells], pa.large_string()).take(positions)
        numbers = parse_plain(text)
        if numbers is None:
            numbers = parse_numbers(text, comma_is_decimal=table.comma_is_decimal)
            unread = np.flatnonzero(np.isnan(numbers) & ~is_missing(text))
            if len(unread):
                name = list(features)[unread[0]]
                cell = text[unread[0]].as_py()
                problems.append((number, f"{name} is {cell!r}; expected a number"))
        values.append(numbers)
        described[number] = [_description(cells[position]) for position in others.values()]
    rows = pd.DataFrame(list(described.values()), list(described), list(others), dtype="str")
    if {"start", "end"} <= set(rows):
        rows = with_seconds(Table(path, rows, problems, comma_is_decimal=table.comma_is_decimal))
    raise_problems(path, problems)
    return _named(rows, path), values


def _description(cell: str) -> str:
    """A cell that is no feature, without the quotes that SMILExtract's CSV puts around names."""
    text = re.sub(r"""^(['"])(.*)\1$""", r"\2", cell.strip())
    return "" if text == "?" else text


def _named(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The rows with a `name`, and no `file`, since a feature table needs no audio."""
    if "name" not in rows and "file" not in rows:
        return rows.assign(name=path.stem if len(rows) == 1 else "")
    rows = rows.rename(columns={"file": "source_file" if "name" in rows else "name"})
    # Without -instname, openSMILE calls every instance unknown or noname.
    return rows.replace({"name": dict.fromkeys(["unknown", "noname"], path.stem)})


def _reader(open_table: Callable[[Path], _Rows]) -> Callable[[Job, list[Path]], pd.DataFrame]:
    def read(job: Job, paths: list[Path]) -> pd.DataFrame:
        parts = []
        values = []
        for path in paths:
            table = open_table(path)
            features = list(_columns(table.names)[0])
            if job.features and features != job.features:
                odd = sorted(set(features) ^ set(job.features)) or ["their order"]
                raise InputError(f"{path} and {paths[0]} differ in their features: {some(odd)}")
            job.features = features
            rows, numbers = _parse(path, table)
            parts.append(rows)
            values += numbers
        rows = pd.concat(parts, ignore_index=True)
        if "start" in rows and "end" not in rows and rows["name"].duplicated().any():
            job.notes.append("Each row is one example: if these are frames, extract functionals.")
        matrix = np.reshape(values, (len(rows), len(job.features)))
        return pd.concat([rows, pd.DataFrame(matrix, columns=job.features)], axis=1)

    return read


ARFF = Format(_find_arff, _reader(_arff))
CSV = Format(_find_csv, _reader(_csv))
