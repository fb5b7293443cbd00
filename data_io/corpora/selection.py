"""Which rows of a table a study uses, and with which labels."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from eartune.data_io.corpora.labels import (
    label_notes,
    map_labels,
    mistyped_names,
    placeholders,
)
from eartune.data_io.errors import raise_problems, some, suggestion
from eartune.data_io.tables.cells import Mask
from eartune.data_io.tables.part_names import parts_of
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


def select_labels(
    table: Table,
    mapping: Mapping[str, str],
    classes: Sequence[str] | None,
    known_classes: Sequence[str] = (),
) -> pd.Series:
    """The task's label for each row. Unlabelled rows and those of other classes are dropped."""
    spellings = classes or known_classes
    named = [*mapping, *mapping.values(), *spellings]
    typed = table.cells["label"]
    labels = map_labels(typed, mapping, spellings)
    table.problems += mistyped_names(typed, labels, mapping, classes or ())

    unknown = placeholders(labels, parts_of(table) == "test", named)
    keep = ~labels.isin(unknown)
    if unknown:
        shown = some([repr(label) if label else "empty" for label in unknown])
        table.notes.append(
            f"Left out {(~keep).sum()} unlabelled rows, whose label is {shown}. "
            "If that is a class, list it with the others under `classes`."
        )
    reason = "no row has a label"
    if classes is not None:
        keep &= labels.isin([*classes, ""])
        found = some(sorted(labels.unique()), 30)
        reason = f"none of its labels ({found}) is among the classes ({', '.join(classes)})"
    if not keep.any():
        raise_problems(table.path, [*table.problems, (None, reason)])
    if not keep.all():
        table.cells = table.cells[keep]
    table.notes += label_notes(typed[keep], labels[keep], named)
    return labels[keep]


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
