"""Labels that are numbers, or sets of labels, read from a table into a column for each.

Each function returns a row for each of the table's, with NaN for what is not known. Unreadable
cells are noted in the table's `problems`.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from eartune.data_io.corpora.labels import label_notes, map_labels, mistyped_names, placeholders
from eartune.data_io.errors import raise_problems, suggestion
from eartune.data_io.tables.cells import MISSING, Mask
from eartune.data_io.tables.spelling import canonical
from eartune.data_io.tables.table import Table

NO_LABELS = "(none)"
"""The text of a multi-label example to which no label applies."""
_MARK_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "x", "✓"), "1"),
    **dict.fromkeys(("false", "no", "n"), "0"),
}
_QUOTED = re.compile(r"""(['"])(.*?)\1""")
_LARGEST = float(np.finfo(np.float32).max)


def label_columns(table: Table, headers: Sequence[str]) -> dict[str, str]:
    """The table's column for each of these headers, or else for its one recognised label.

    The columns count as recognised from now on, so that none can become a feature.
    """
    if len(headers) < 2:
        return {table.headers.get("label", "label"): "label"}
    columns = {}
    for header in headers:
        column = table.find(header)
        if column is None:
            problem = f"no column is named {header}{suggestion(header, table.user_headers())}"
            raise_problems(table.path, [("columns", problem)])
        else:
            columns[table.headers.setdefault(column, column)] = column
    return columns


def read_numbers(
    table: Table, columns: Mapping[str, str], mapping: Mapping[str, str]
) -> pd.DataFrame:
    """The numbers in these columns. `mapping` turns words into numbers, and renames targets."""
    replacements = {canonical(theirs): ours for theirs, ours in mapping.items()}
    targets = {}
    for header, column in columns.items():
        cells = table.cells[column]
        if replacements:
            cells = cells.map(lambda cell: replacements.get(canonical(cell), cell)).astype("str")
        numbers = replace(table, cells=cells.to_frame()).numbers(column)
        is_too_large = numbers.abs() > _LARGEST
        table.problems.extend(
            (row, f"{header} is {cell!r}; expected a finite number")
            for row, cell in cells[is_too_large].items()
        )
        targets[replacements.get(canonical(header), header)] = numbers.mask(is_too_large)
    return pd.DataFrame(targets, dtype="float32")


def read_marks(
    table: Table, columns: Mapping[str, str], mapping: Mapping[str, str], is_test: Mask
) -> pd.DataFrame:
    """Columns that each say whether one label applies, as 1 or 0, yes or no, or x or nothing."""
    names = {canonical(theirs): ours for theirs, ours in mapping.items()}
    cells = table.cells[list(columns.values())].apply(lambda column: column.str.casefold())
    is_blank = cells == ""
    is_unknown = cells.isin(MISSING) & ~is_blank
    marks = cells.apply(as_marks)
    for header, column in columns.items():
        is_unread = marks[column].isna() & ~is_blank[column] & ~is_unknown[column]
        table.problems.extend(
            (row, f"{header} is {cell!r}; expected 0 or 1")
            for row, cell in table.cells[column][is_unread].items()
        )
    is_hidden = (marks.isna().all(axis=1) & is_unknown.any(axis=1)).to_numpy()
    if marks[is_test].isna().all(axis=None):
        is_hidden = is_hidden | is_test
    # Where nobody wrote a zero, people marked what applies and left the rest blank.
    if not (marks == 0).any(axis=None):
        marks = marks.mask(is_blank, 0)
    marks.loc[is_hidden] = np.nan
    marks.columns = [names.get(canonical(header), header) for header in columns]
    # Columns that the study gives one name are one label, which applies if any of them does.
    return marks.T.groupby(level=0, sort=False).max().T


def as_marks(cells: pd.Series) -> pd.Series:
    """1 where a cell says that a label applies, 0 where it does not, and NaN for anything else."""
    digits = cells.str.casefold().replace(_MARK_WORDS)
    numbers = Table.of_column(digits, comma_is_decimal=True).numbers("cells")
    return numbers.where(numbers.isin([0, 1])).astype("float32")


def read_lists(
    table: Table, mapping: Mapping[str, str], is_test: Mask, spellings: Sequence[str] = ()
) -> pd.DataFrame:
    """A column of 0 or 1 for each label in the `label` column's lists, such as `laugh; cough`."""
    cells = table.cells["label"].reset_index(drop=True)
    named = [*mapping, *mapping.values(), *spellings]
    is_hidden = cells.isin(placeholders(cells, pd.Series(is_test), named)).to_numpy()
    if (cells[is_test & ~is_hidden] == "").all():
        is_hidden = is_hidden | is_test
    typed = cells[~is_hidden].map(split_lists(cells.unique())).explode().dropna().astype("str")
    none_words = {"none", "-", NO_LABELS} - set(map(canonical, named))
    typed = typed[~typed.map(canonical).isin(none_words)]

    labels = map_labels(typed, mapping, spellings)
    table.problems += mistyped_names(typed, labels, mapping, ())
    table.notes += label_notes(typed, labels, named)
    numbers, names = pd.factorize(labels, sort=True)
    marks = np.zeros((len(cells), len(names)), np.float32)
    marks[labels.index.to_numpy(np.intp), numbers] = 1
    marks[is_hidden] = np.nan
    return pd.DataFrame(marks, table.cells.index, names)


def split_lists(cells: Sequence[str]) -> dict[str, list[str]]:
    """The labels that each of a column's distinct cells lists.

    Beside another separator, a comma is part of a name unless each piece is a label of its own.

    >>> list(split_lists(["a; b", "a, b", "['a', 'c']", "Cry, sob|a"]).values())
    [['a', 'b'], ['a', 'b'], ['a', 'c'], ['Cry, sob', 'a']]
    """
    lists = {cell: _items(cell) for cell in cells}
    has_other_separator = any(len(items) > 1 for items in lists.values())
    known = {canonical(item) for items in lists.values() for item in items}

    def pieces_of(item: str) -> list[str]:
        pieces = [piece.strip() for piece in item.split(",") if piece.strip()]
        is_one_name = has_other_separator and not known.issuperset(map(canonical, pieces))
        return [item] if is_one_name else pieces

    return {
        cell: [piece for item in items for piece in pieces_of(item)]
        for cell, items in lists.items()
    }


def numbers_as_text(targets: pd.DataFrame) -> pd.Series:
    """Each row's values as one text, which is empty if it has none.

    >>> numbers_as_text(pd.DataFrame({"a": [1.5, 2, None], "b": [3, None, None]})).tolist()
    ['1.5; 3', '2; ?', '']
    """
    cells = np.char.mod("%.7g", targets.to_numpy(float))
    cells[targets.isna().to_numpy()] = "?"
    text = pd.Series(list(map("; ".join, cells.tolist())), targets.index, dtype="str")
    return text.where(targets.notna().any(axis=1), "")


def marks_as_text(targets: pd.DataFrame) -> pd.Series:
    """Each row's labels as one text. A question mark follows those that may or may not apply.

    >>> marks_as_text(pd.DataFrame({"a": [1, 0, 1, None], "b": [1, 0, None, None]})).tolist()
    ['a; b', '(none)', 'a; b?', '']
    """
    targets = targets.sort_index(axis=1)
    names = targets.columns.to_numpy(object)
    words = np.where(targets.isna(), names + "?", np.where(targets == 1, names, ""))
    lists = ["; ".join(filter(None, row)) or NO_LABELS for row in words.tolist()]
    return pd.Series(lists, targets.index, dtype="str").where(targets.notna().any(axis=1), "")


def _items(cell: str) -> list[str]:
    """The items of a list as JSON or Python writes it, or of one with bars or semicolons."""
    if cell.startswith(("[", "(", "{")) and cell.endswith(("]", ")", "}")):
        with suppress(ValueError):
            return [str(item).strip() for item in json.loads(cell)]
        if quoted := _QUOTED.findall(cell):
            return [item.strip() for _, item in quoted]
        # Transcribers write `[laugh]; [cough]`, where the brackets belong to the labels.
        if cell.count(cell[0]) == 1 and (len(cell) == 2 or re.search("[,;|]", cell)):
            cell = cell[1:-1]
    return [item.strip() for item in re.split("[;|\n]", cell) if item.strip()]
