"""Proposing a kind of target from what a table's labels look like."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from eartune.data_io.corpora.labels import are_measurements
from eartune.data_io.corpora.targets import as_marks, label_columns, split_lists
from eartune.data_io.corpus import Kind
from eartune.data_io.tables.cells import MISSING
from eartune.data_io.tables.columns import COLUMNS
from eartune.data_io.tables.headers import header_key
from eartune.data_io.tables.spelling import canonical
from eartune.data_io.tables.table import Table

_NUMERIC_SHARE = 0.9
"""The rest are taken for slips, which reading the column as numbers reports by row."""
_CLASS_HEADERS = frozenset(map(header_key, ("label", *COLUMNS["label"])))
_CODE_ENDINGS = ("id", "code", "class", "label", "digit", "group", "type")


def likely_kind(table: Table, headers: Sequence[str]) -> Kind:
    """The kind of the labels under these headers, or else in the table's recognised column."""
    columns = label_columns(table, headers)
    cells = table.cells[list(columns.values())].stack().str.casefold()
    cells = cells[~cells.isin(MISSING)].reset_index(drop=True)
    if len(columns) > 1:
        are_marks = as_marks(cells).notna().mean() >= _NUMERIC_SHARE
        return "multilabel" if are_marks else "regression"
    numbers = as_numbers(cells)
    if numbers is not None:
        (header,) = columns
        return "regression" if _is_a_scale(numbers, header) else "classification"
    return "multilabel" if _are_lists(cells.unique()) else "classification"


def as_numbers(cells: pd.Series) -> pd.Series | None:
    """The numbers in these cells, or None unless nearly all hold one."""
    table = Table.of_column(cells, comma_is_decimal=True)
    numbers = table.numbers("cells").dropna()
    is_numeric = len(numbers) and len(table.problems) <= (1 - _NUMERIC_SHARE) * len(cells)
    return numbers if is_numeric else None


def _is_a_scale(numbers: pd.Series, header: str) -> bool:
    """Whole numbers under a header such as `label` or `class_id` are taken to number classes."""
    if numbers.nunique() <= 2:
        return False
    if (numbers % 1 != 0).any() or are_measurements(numbers.map("{:g}".format)):
        return True
    return not (header_key(header) in _CLASS_HEADERS or header_key(header).endswith(_CODE_ENDINGS))


def _are_lists(cells: Sequence[str]) -> bool:
    """A name may hold a comma, so some label must also occur in a list of another length."""
    lists = {frozenset(map(canonical, labels)) for labels in split_lists(cells).values()}
    pairs = {(label, len(labels)) for labels in lists for label in labels}
    lengths_per_label = Counter(label for label, _ in pairs)
    return max(lengths_per_label.values(), default=0) > 1
