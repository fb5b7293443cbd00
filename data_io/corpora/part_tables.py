"""A corpus that comes as one table for each part, joined into one table."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from eartune.data_io.corpus import Corpus, row_in
from eartune.data_io.errors import Problem
from eartune.data_io.limits import MAX_ROWS
from eartune.data_io.paths import FileFinder
from eartune.data_io.tables.part_names import PART_NAMES
from eartune.data_io.tables.table import Table

_PART_IN_NAME = re.compile(
    rf"(?P<before>(.*[\W_])?)(?P<part>({'|'.join(PART_NAMES)})\d*)(?P<after>[\W_].*)", re.IGNORECASE
)
_ROWS_APART = 10 * MAX_ROWS
"""In the joined table, a row's number is its own plus this for each table that comes before."""


def find_part_tables(table: Path) -> dict[str, Path]:
    """The tables beside this one whose names differ from it only in the part, by part name.

    For `train_sent_emo.csv`, these are `dev_sent_emo.csv`, `test_sent_emo.csv` and the table
    itself. The result is empty if there are no others.
    """
    given = _PART_IN_NAME.fullmatch(table.name)
    if given is None:
        return {}
    tables = {}
    for path in sorted(table.parent.iterdir()):
        other = _PART_IN_NAME.fullmatch(path.name)
        if other and other.group("before", "after") == given.group("before", "after"):
            tables[other["part"]] = path
    return tables if len(tables) > 1 else {}


def join_tables(tables: Mapping[str, Table]) -> Table:
    """The rows of all the tables, with each table's name in the `split` column."""
    first = next(iter(tables.values()))
    joined = replace(first, problems=[], notes=[], headers={})
    frames = []
    for number, (name, table) in enumerate(tables.items()):
        offset = number * _ROWS_APART
        cells = table.cells.assign(split=name).set_axis(table.cells.index + offset)
        if "file" in cells and table.path.parent != first.path.parent:
            cells["file"] = _from_folder(cells["file"], table.path.parent)
        frames.append(cells)
        joined.headers = table.headers | joined.headers | {"split": "split"}
        joined.notes += [note for note in table.notes if note not in joined.notes]
        for place, text in table.problems:
            joined.problems.append((place + offset if isinstance(place, int) else place, text))
    joined.cells = pd.concat(frames).fillna("")
    return joined


def with_rows_of_each_table(corpus: Corpus, paths: list[Path]) -> Corpus:
    """The joined table's corpus, with each example's own table and its row there."""
    numbers, rows = divmod(corpus.examples["row"], _ROWS_APART)
    tables = numbers.map(dict(enumerate(map(str, paths)))).astype("str")
    return replace(corpus, examples=corpus.examples.assign(row=rows, table=tables))


def in_each_table(problems: list[Problem], paths: list[Path]) -> list[Problem]:
    """The joined table's problems, each placed by its own table and its row there."""
    placed: list[Problem] = []
    for place, text in problems:
        if isinstance(place, int):
            number, row = divmod(place, _ROWS_APART)
            place = row_in(paths[number], row)
        placed.append((place, text))
    return placed


def _from_folder(names: pd.Series, folder: Path) -> pd.Series:
    """The names as paths from this folder, so that none is sought beside another part's table."""
    finder = FileFinder(folder, names.tolist())
    return names.map(lambda name: (finder.find(name) or str(folder / name)) if name else "")
