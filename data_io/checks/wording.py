"""What a finding is, and how it lists names and rows."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import pandas as pd

NAMED = 5


class Finding(NamedTuple):
    """One thing that a reader of the results should know. docs/splits.md lists the kinds."""

    kind: str
    message: str


def listed_rows(examples: pd.DataFrame) -> str:
    """The first few of these examples, by their names and rows."""
    places = (
        name if name == f"row {row}" else f"{name} (row {row})"
        for name, row in zip(examples["name"], examples["row"], strict=True)
    )
    return _first_of(places, len(examples))


def listed(names: Sequence[str]) -> str:
    """The first few names, as a list in a sentence.

    >>> listed(["a", "b", "c"])
    'a, b and c'
    """
    return _first_of(names, len(names))


def _first_of(names: Iterable[str], count: int) -> str:
    shown = list(islice(names, NAMED))
    if count > NAMED:
        shown.append(f"{count - NAMED} more")
    if len(shown) == 1:
        return shown[0]
    return f"{', '.join(shown[:-1])} and {shown[-1]}"
