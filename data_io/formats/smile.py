"""openSMILE's feature tables: ARFF, SMILExtract's CSV, and the Python package's CSV.

SMILExtract writes string attributes, which SciPy's ARFF reader lacks, and attribute types that
are not valid ARFF, so the header is read here and the rows by pandas.
"""

import io
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from eartune.data_io.errors import InputError, raise_problems
from eartune.data_io.formats.job import Format, Job, first_line, some
from eartune.data_io.formats.lines import with_seconds
from eartune.data_io.tables import Table, read_table, read_text

_FEATURE = re.compile("_sma|PerSec|SegmentLength|SoundLevel|__Turn_", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""")
_NAMES = {"name": (), "file": (), "start": ("frameTime",), "end": ()}


def _find_arff(job: Job) -> list[Path]:
    # SMILExtract's -O option writes ARFF whatever the suffix.
    return [
        path
        for path in job.files
        if path.suffix.casefold() == ".arff"
        or (path.suffix.casefold() == ".csv" and first_line(path).lower().startswith("@relation"))
    ]


def _find_csv(job: Job) -> list[Path]:
    tables = (path for path in job.files if path.suffix.casefold() in (".csv", ".tsv"))
    return [path for path in tables if len(_FEATURE.findall(first_line(path))) > 1]


def _arff(path: Path) -> Table:
    header, *data = re.split(r"(?im)^[ \t]*@data[ \t]*\r?$", read_text(path), maxsplit=1)
    names = ["".join(spellings) for spellings in _ATTRIBUTE.findall(header)]
    if not (names and data):
        raise InputError(f"{path} is not ARFF: it needs @attribute lines and then @data")
    lines = enumerate(data[0].split("\n"), header.count("\n") + 1)
    records = {n: line for n, line in lines if line.strip() and not line.lstrip().startswith("%")}
    quoted = re.compile(r"'(?:[^'\\]|\\.)*'")
    counts = {n: quoted.sub("", line).count(",") + 1 for n, line in records.items()}
    raise_problems(
        path,
        [
            (number, f"has {count} values, but there are {len(names)} attributes")
            for number, count in counts.items()
            if count != len(names)
        ],
    )
    # The last attribute is the class, unless openSMILE was told to write none.
    ours = {"frameTime": "start"} | ({} if _FEATURE.search(names[-1]) else {names[-1]: "label"})
    try:
        cells = pd.read_csv(
            io.StringIO("\n".join(records.values())),
            names=[ours.get(name, name) for name in names],
            dtype="str",
            quotechar="'",
            skipinitialspace=True,
            keep_default_na=False,
        ).set_axis(list(records))
    except ValueError as error:
        raise InputError(f"{path} is not readable as ARFF: {error}") from error
    if "label" in cells:
        cells["label"] = cells["label"].str.strip(' "').replace("?", "")
    return Table(path, cells)


def _reader(parse: Callable[[Path], Table]) -> Callable[[Job, list[Path]], pd.DataFrame]:
    def read(job: Job, paths: list[Path]) -> pd.DataFrame:
        parts = []
        for path in paths:
            rows, features = _features(parse(path))
            if job.features and features != job.features:
                odd = sorted(set(features) ^ set(job.features)) or ["their order"]
                raise InputError(f"{path} and {paths[0]} differ in their features: {some(odd)}")
            job.features = features
            parts.append(rows)
        rows = pd.concat(parts, ignore_index=True)
        if "start" in rows and "end" not in rows and rows["name"].duplicated().any():
            job.notes.append("Each row is one example: if these are frames, extract functionals.")
        return rows

    return read


def _features(table: Table) -> tuple[pd.DataFrame, list[str]]:
    """The table with its features as numbers and a `name` for each row, and those features."""
    features = [name for name in table.cells if _FEATURE.search(name)]
    if not features:
        raise InputError(f"{table.path} has no column with the name of an openSMILE feature")
    values = pd.DataFrame({name: table.numbers(name) for name in features})
    rows = with_seconds(table) if {"start", "end"} <= set(table.cells) else table.cells
    raise_problems(table.path, table.problems)
    rows = rows.drop(columns=features)
    if "name" not in rows and "file" in rows:
        rows = rows.rename(columns={"file": "name"})
    if "name" in rows:
        # Without -instname, openSMILE calls every instance unknown or noname.
        names = rows["name"].str.strip("'")
        rows["name"] = names.mask(names.isin(["unknown", "noname", ""]), table.path.stem)
    else:
        rows.insert(0, "name", table.path.stem if len(rows) == 1 else "")
    return pd.concat([rows, values], axis=1), features


ARFF = Format(_find_arff, _reader(_arff))
CSV = Format(_find_csv, _reader(lambda path: read_table(path, _NAMES)))
