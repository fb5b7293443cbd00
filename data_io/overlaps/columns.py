"""The columns that the tables of a dialogue corpus share, and their checks."""

from collections.abc import Sequence

import pandas as pd

from eartune.data_io.corpora import manifest
from eartune.data_io.corpora.labels import respell
from eartune.data_io.errors import InputError, raise_problems
from eartune.data_io.tables.table import Table

DIALOGUE = {
    "dialogue": ("dialogue_id", "dialog", "call", "call_id", "conversation", "meeting", "session")
}
SPEAKER = {"speaker": manifest.COLUMNS["speaker"]}
TIMES = {edge: manifest.COLUMNS[edge] for edge in ("start", "end")}
MILLISECONDS = "the times look like milliseconds; give seconds"


class Names:
    """One spelling of each dialogue and speaker across tables: that of the first to have it."""

    def __init__(self) -> None:
        self._dialogues: list[str] = []
        self._speakers: list[str] = []

    def unify(self, table: Table) -> None:
        for column in ("dialogue", "speaker", "overlapper", "overlappee"):
            if column in table.headers:
                known = self._dialogues if column == "dialogue" else self._speakers
                table.cells[column] = respell(table.cells[column], known)
                known += table.cells[column].unique().tolist()


def require(table: Table, columns: Sequence[str]) -> pd.Series:
    """Which rows have all these cells. Empty ones are noted in the table's problems."""
    empty = table.cells[list(columns)] == ""
    for column in columns:
        table.problems += [(row, f"{column} is empty") for row in empty.index[empty[column]]]
    return ~empty.any(axis=1)


def read_spans(
    table: Table, *, longest: float, optional: bool = False, instants: bool = False
) -> pd.DataFrame:
    """The `start` and `end` of the rows where they are sound; other rows' problems are noted.

    Spans that usually last over `longest` seconds were given in milliseconds.
    """
    noted = len(table.problems)
    spans = pd.DataFrame({column: table.seconds(column) for column in TIMES})
    unreadable = {row for row, _ in table.problems[noted:]}
    missing = spans.isna()
    partial = missing.any(axis=1) & ~(missing.all(axis=1) & optional)
    table.problems += [
        (row, f"{'start' if missing.at[row, 'start'] else 'end'} is empty")
        for row in spans.index[partial]
        if row not in unreadable
    ]
    length = spans["end"] - spans["start"]
    if length[length > 0].median() > longest:
        row = int(length.index[length > longest][0])
        table.problems.append((row, f"lasts {length[row]:g} s, like most rows: {MILLISECONDS}"))
        return spans[:0]
    sound = ~missing.any(axis=1)
    for wrong, text in (
        (spans["start"] < 0, "start ({0:.10g}) is negative"),
        (length < 0 if instants else length <= 0, "end ({1:.10g}) is not after start ({0:.10g})"),
        (length > 6 * longest, "lasts from {0:.10g} to {1:.10g} s: " + MILLISECONDS),
    ):
        table.problems += [(row, text.format(*at)) for row, *at in spans[wrong].itertuples()]
        sound &= ~wrong
    return spans[sound]


def raise_all(*tables: Table | None) -> None:
    """Raise one error for the problems of all these tables."""
    messages = []
    for table in tables:
        if table is None:
            continue
        try:
            raise_problems(table.path, table.problems)
        except InputError as error:
            messages.append(str(error))
    if messages:
        raise InputError("\n".join(messages))
