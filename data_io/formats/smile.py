"""openSMILE's feature tables: ARFF, SMILExtract's CSV, and the Python package's CSV.

SMILExtract writes string attributes, which SciPy's ARFF reader lacks, and attribute types that
are not valid ARFF, so the header is read here. It often writes one file for each clip, with one
row of 6,373 features, so values are parsed by row rather than by column.
"""

import csv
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
from eartune.data_io.tables.sheets import read_sheets
from eartune.data_io.tables.table import Table, header_key

_FEATURE = re.compile("_sma|PerSec|SegmentLength|SoundLevel|__Turn_", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""")
_OURS = {"name": "name", "file": "file", "start": "start", "frametime": "start", "end": "end"}
_HEADER_WITHIN = 20


class _Rows(NamedTuple):
    names: tuple[str, ...]
    cells: Iterable[tuple[int, list[str]]]
    """Each row, with its number in the file."""
    comma_is_decimal: bool = False


def _find_arff(job: Job) -> list[Path]:
    # SMILExtract's -O option writes ARFF whatever the suffix.
    files = (path for path in job.files if path.suffix.casefold() in (".arff", ".csv"))
    return [p for p in files if p.suffix.casefold() == ".arff" or "@relation" in head(p).lower()]


def _find_csv(job: Job) -> list[Path]:
    heads = ((p, head(p)) for p in job.files if p.suffix.casefold() in (".csv", ".tsv"))
    return [p for p, text in heads if len(_FEATURE.findall(text)) > 1 and "@relation" not in text]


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
    rows = (
        (n, next(csv.reader([line], quotechar="'", skipinitialspace=True))) for n, line in lines
    )
    return _Rows(tuple(names), rows)


def _csv(path: Path) -> _Rows:
    """The table under the row with the most feature names, whatever the separator."""
    candidates = []
    for sheet in read_sheets(path):
        top = enumerate(islice(sheet.rows(True), _HEADER_WITHIN), 1)
        for number, cells in top:
            if len(cells) > 1 and _FEATURE.search(" ".join(cells)):
                candidates.append((sheet, number, cells))
                break
    if not candidates:
        raise InputError(f"{path} has no column with the name of an openSMILE feature")
    sheet, header, names = max(candidates, key=lambda candidate: len(candidate[2]))
    below = islice(enumerate(sheet.rows(True), 1), header, None)
    rows = ((number, cells) for number, cells in below if cells != names and "".join(cells).strip())
    return _Rows(tuple(names), rows, sheet.separator == ";")


@lru_cache(maxsize=1)
def _columns(names: tuple[str, ...]) -> tuple[dict[str, int], dict[str, int]]:
    """The positions of the features, and of the other columns, by name."""
    places = {name.strip(): at for at, name in enumerate(names) if name.strip()}
    features = {name: at for name, at in places.items() if _FEATURE.search(name)}
    others = {_OURS.get(header_key(n), n): at for n, at in places.items() if n not in features}
    return features, others


def _parse(path: Path, table: _Rows) -> tuple[pd.DataFrame, list[Doubles]]:
    """The columns that describe each row, and each row's features."""
    features, others = _columns(table.names)
    if not features:
        raise InputError(f"{path} has no column with the name of an openSMILE feature")
    positions = pa.array(features.values())
    needed = max([*features.values(), *others.values()]) + 1
    described, values = {}, []
    problems: list[Problem] = []
    for number, cells in table.cells:
        if len(cells) < needed or "".join(cells[len(table.names) :]).strip():
            problems.append((number, f"has {len(cells)} values; expected {len(table.names)}"))
            continue
        text = pa.array([cell.strip() for cell in cells], pa.large_string()).take(positions)
        numbers = parse_plain(text)
        if numbers is None:
            numbers = parse_numbers(text, comma_is_decimal=table.comma_is_decimal)
            for at in np.flatnonzero(np.isnan(numbers) & ~is_missing(text))[:1]:
                name, cell = list(features)[at], text[at].as_py()
                problems.append((number, f"{name} is {cell!r}; expected a number"))
        values.append(numbers)
        own = (cells[at].strip(" '\"") for at in others.values())
        described[number] = ["" if cell == "?" else cell for cell in own]
    rows = pd.DataFrame(list(described.values()), list(described), list(others), dtype="str")
    if {"start", "end"} <= set(rows):
        rows = with_seconds(Table(path, rows, problems, comma_is_decimal=table.comma_is_decimal))
    raise_problems(path, problems)
    return _named(rows, path), values


def _named(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The rows with a `name`, and no `file`, since a feature table needs no audio."""
    if "name" not in rows and "file" not in rows:
        return rows.assign(name=path.stem if len(rows) == 1 else "")
    rows = rows.rename(columns={"file": "source_file" if "name" in rows else "name"})
    # Without -instname, openSMILE calls every instance unknown or noname.
    return rows.replace({"name": dict.fromkeys(["unknown", "noname"], path.stem)})


def _reader(open_table: Callable[[Path], _Rows]) -> Callable[[Job, list[Path]], pd.DataFrame]:
    def read(job: Job, paths: list[Path]) -> pd.DataFrame:
        parts, values = [], []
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
