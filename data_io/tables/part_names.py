"""The names that corpora give to their train, dev and test parts."""

import re

import pandas as pd

from eartune.data_io.tables.spelling import canonical
from eartune.data_io.tables.table import Table

PART_NAMES = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "tst", "eval", "evaluation"), "test"),
}


def part_in(name: str) -> str | None:
    """The one part that the words of a name speak of, if there is such a part.

    >>> part_in("Test1"), part_in("dev_splits_complete"), part_in("train+dev"), part_in("latest")
    ('test', 'dev', None, None)
    """
    if canonical(name) in PART_NAMES:
        return PART_NAMES[canonical(name)]
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    parts = {PART_NAMES[word.lower()] for word in words if word.lower() in PART_NAMES}
    return parts.pop() if len(parts) == 1 else None


def parts_of(table: Table) -> pd.Series:
    """Each row's part: train, dev, test, empty where none is given, and NaN where it is unknown."""
    cells = table.column("split")
    return cells.map({cell: part_in(cell) if cell else "" for cell in cells.unique()})


def read_parts(table: Table) -> pd.Series:
    """Like `parts_of`, but an unknown part is empty, and is noted in the table's problems."""
    parts = parts_of(table)
    for row, cell in table.column("split")[parts.isna()].items():
        table.problems.append((row, f"split is {cell!r}; expected train, dev or test"))
    return parts.fillna("").astype("str")
