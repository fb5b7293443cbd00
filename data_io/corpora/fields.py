"""The types of a corpus's keys, which accept a single value or a number where people write one."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field


def _as_text(value: object) -> object:
    return str(value).strip() if isinstance(value, str | int | float | np.number) else value


def _as_list(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if value is None or (isinstance(value, str) and not value):
        return []
    return [value] if isinstance(value, str | int | float | np.number) else value


def _as_cells(value: object) -> object:
    """Like `_as_list`, but an empty text stands for an empty cell."""
    return [""] if value is None or value == "" else _as_list(value)


def _as_conditions(value: object) -> object:
    return [value] if isinstance(value, dict) else value


def _only_label_is_a_list(columns: "ColumnNames") -> "ColumnNames":
    for ours, theirs in columns.items():
        if isinstance(theirs, tuple) and (ours != "label" or not theirs):
            raise ValueError(f"{ours} takes one header; only label may be a list of them")
        if isinstance(theirs, tuple) and len(set(theirs)) < len(theirs):
            raise ValueError("label names a column twice")
    return columns


Text = Annotated[str, BeforeValidator(_as_text)]
Cells = Annotated[tuple[Text, ...], BeforeValidator(_as_cells)]
Name = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]
Conditions = Annotated[tuple[dict[Name, Cells], ...], BeforeValidator(_as_conditions)]
ColumnNames = Annotated[dict[Name, Text | tuple[Name, ...]], AfterValidator(_only_label_is_a_list)]
"""The user's header for each of our columns. `label` may have several."""


def label_headers(columns: ColumnNames) -> tuple[str, ...]:
    """The headers that are named for the label, which may be none.

    >>> label_headers({"label": "total"}), label_headers({"label": ("a", "b")}), label_headers({})
    (('total',), ('a', 'b'), ())
    """
    headers = columns.get("label", ())
    return (headers,) if isinstance(headers, str) and headers else tuple(headers)


def single_headers(columns: ColumnNames) -> dict[str, str]:
    """One header for each column, as `read_table` takes them. The first label stands for all."""
    return {
        ours: theirs if isinstance(theirs, str) else theirs[0] for ours, theirs in columns.items()
    }
