"""audformat databases and their tables.

`audformat.Database.load` reads db.yaml with YAML's unsafe loader and prefers a table's pickle, and
either can run code. So the header is read as plain text values, and tables from CSV or Parquet.
"""

from pathlib import Path

import pandas as pd
import yaml

from eartune.data_io.errors import InputError, raise_problems, some
from eartune.data_io.formats.job import Format, Job
from eartune.data_io.formats.lines import with_seconds
from eartune.data_io.tables.part_names import PART_NAMES
from eartune.data_io.tables.sheets import read_text
from eartune.data_io.tables.table import read_table

_INDEX = ["file", "start", "end"]


def _find(job: Job) -> list[Path]:
    if job.source.is_file() and job.source.suffix.casefold() in (".csv", ".parquet"):
        return [job.source]
    return [path for path in job.files if path.name.casefold() == "db.yaml"]


def _read(job: Job, paths: list[Path]) -> pd.DataFrame:
    parts = []
    for path in paths:
        rows = _database(job, path) if path.suffix.casefold() == ".yaml" else _table(path)
        files = [job.recordings.locate(name, path.parent) for name in rows["file"]]
        parts.append(rows.assign(file=files))
    return pd.concat(parts, ignore_index=True)


def _database(job: Job, header: Path) -> pd.DataFrame:
    """The rows of the chosen tables, with the further columns that any filewise table has."""
    tables = {}
    for name, split in _splits(header).items():
        stored = [header.parent / f"{header.stem}.{name}.{kind}" for kind in ("parquet", "csv")]
        if path := next(filter(Path.is_file, stored), None):
            tables[name] = _table(path)
            if split:
                tables[name]["split"] = split
        else:
            raise InputError(
                f"{header} lists the table {name}, but {stored[1].name} is not there, as CSV or "
                "Parquet. Eartune opens no pickles, since they can run code"
            )
    if not tables:
        raise InputError(f"{header} lists no tables")
    segmented = [name for name, table in tables.items() if "start" in table]
    chosen = job.choose_tiers(tables, default=segmented or tables)
    rows, disputed = _merge([table for name, table in tables.items() if name in chosen])
    if disputed:
        raise InputError(
            f"the tables of {header} disagree on {some(disputed)}; "
            f"choose among {some(list(tables), 20)} with --tier"
        )
    rest = [table for name, table in tables.items() if name not in {*segmented, *chosen}]
    if rest:
        further, disputed = _merge(rest)
        known = [column for column in further if column in rows and column != "file"]
        rows = rows.merge(further.drop(columns=[*known, *disputed]), "left", "file")
    return rows


def _splits(header: Path) -> dict[str, str | None]:
    """Each table's name, and its part if it has one."""
    try:
        database = yaml.load(read_text(header), yaml.BaseLoader)
        splits = {name: split.get("type") for name, split in database.get("splits", {}).items()}
        return {
            name: PART_NAMES.get(splits.get(table.get("split_id"), ""))
            for name, table in database.get("tables", {}).items()
        }
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise InputError(f"{header} is not an audformat header: {error}") from error


def _merge(tables: list[pd.DataFrame]) -> tuple[pd.DataFrame, list[str]]:
    """One row for each file or segment, and the columns on which the tables disagree."""
    rows = pd.concat(tables, ignore_index=True).replace("", None)
    examples = rows.groupby([name for name in _INDEX if name in rows], sort=False, dropna=False)
    disputed = [column for column, most in examples.nunique().max().items() if most > 1]
    return examples.first().reset_index(), disputed


def _table(path: Path) -> pd.DataFrame:
    if path.suffix.casefold() == ".parquet":
        return _parquet(path)
    table = read_table(path, dict.fromkeys(_INDEX, ()), required=["file"])
    rows = with_seconds(table) if {"start", "end"} <= set(table.cells) else table.cells
    table.problems += [(number, "file is empty") for number in rows.index[rows["file"] == ""]]
    raise_problems(path, table.problems)
    return rows


def _parquet(path: Path) -> pd.DataFrame:
    try:
        rows = pd.read_parquet(path, dtype_backend="numpy_nullable")
    except (ValueError, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    rows = rows.reset_index(drop="file" not in rows.index.names)
    if "file" not in rows:
        raise InputError(f"{path} has no file column")
    for name, column in rows.items():
        timed = name in _INDEX and column.dtype.kind == "m"
        rows[name] = column / pd.Timedelta(seconds=1) if timed else column.astype("str")
    return rows


AUDFORMAT = Format(_find, _read, has_tiers=True)
