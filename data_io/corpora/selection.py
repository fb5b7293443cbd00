"""Which rows of a table a study uses."""

from collections.abc import Mapping, Sequence

import numpy as np

from eartune.data_io.errors import raise_problems, suggestion
from eartune.data_io.tables.cells import Mask
from eartune.data_io.tables.spelling import canonical
from eartune.data_io.tables.table import Table

Condition = Mapping[str, Sequence[str]]
"""A row meets it if, in each of these columns, it has one of these values."""


def select_rows(table: Table, where: Condition, exclude: Sequence[Condition]) -> None:
    """Drop the rows that the study leaves out. Their flaws then do not matter."""
    keep = _meets(table, where, "where")
    for condition in filter(None, exclude):
        # What is excluded need not occur, since the same study may read a later, cleaner table.
        keep &= ~_meets(table, condition, "exclude", must_occur=False)
    if not keep.all():
        table.cells = table.cells[keep]
    if table.cells.empty:
        key = "where" if where else "exclude"
        raise_problems(table.path, [*table.problems, (None, f"no row is left by `{key}`")])


def _meets(table: Table, condition: Condition, key: str, *, must_occur: bool = True) -> Mask:
    meets = np.ones(len(table.cells), bool)
    for header, values in condition.items():
        column = table.find(header)
        if column is None:
            hint = suggestion(header, table.cells)
            table.problems.append((key, f"no column is named {header}{hint}"))
            meets &= must_occur
            continue
        cells = table.cells[column]
        found = {cell: canonical(cell) for cell in cells.unique()}
        present = set(found.values())
        for value in values:
            if must_occur and canonical(value) not in present:
                hint = suggestion(value, found)
                table.problems.append((key, f"no row has {header} {value}{hint}"))
        wanted = set(map(canonical, values))
        meets &= cells.isin([cell for cell in found if found[cell] in wanted]).to_numpy()
    return meets
