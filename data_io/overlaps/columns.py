"""The columns that the tables of a dialogue corpus share, and their checks."""

from collections.abc import Sequence

import pandas as pd

from eartune.data_io.errors import InputError, raise_problems
from eartune.data_io.tables.columns import COLUMNS
from eartune.data_io.tables.spelling import respell
from eartune.data_io.tables.table import Table

DIALOGUE = {
    "dialogue": ("dialogue_id", "dialog", "call", "call_id", "conversation", "meeting", "session")
}
SPEAKER = {"speaker": COLUMNS["speaker"]}
TIMES = {edge: COLUMNS[edge] for edge in ("start", "end")}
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
    """The `start` and `end` of the rows where they are valid; other rows' problems are noted.

    Spans that usually last over `longest` seconds were given in milliseconds.
    """
    noted = len(table.problems)
    spans = pd.DataFrame({column: table.seconds(column) for column in TIMES})
    unreadable = {row for row, _ in table.problems[noted:]}
    missing = spans.isna()
    incomplete = missing.any(axis=1)
    if optional:
        incomplete &= ~missing.all(axis=1)
    table.problems += [
        (row, f"{'start' if missing.at[row, 'start'] else 'end'} is empty")
        for row in spans.index[incomplete]
        if row not in unreadable
    ]
    length = spans["end"] - spans["start"]
    if length[length > 0].median() > longest:
        row = int(length.index[length > longest][0])
        table.problems.append((row, f"lasts {length[row]:g} s, like most rows: {MILLISECONDS}"))
        return spans[:0]
    is_valid = ~missing.any(axis=1)
    faults = {
        "start ({start:.10g}) is negative": spans["start"] < 0,
        "end ({end:.10g}) is not after start ({start:.10g})": length < 0
        if instants
        else length <= 0,
        "lasts from {start:.10g} to {end:.10g} s: " + MILLISECONDS: length > 6 * longest,
    }
    for text, is_faulty in faults.items():
        for row, start, end in spans[is_faulty].itertuples():
            table.problems.append((row, text.format(start=start, end=end)))
        is_valid &= ~is_faulty
    return spans[is_valid]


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
