"""What an experiment returns to Python, and the summary that a terminal or a notebook shows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from eartune.data_io.errors import InputError, suggestion
from eartune.models.evaluation.results import notebook_html
from eartune.search.experiments.drawing import Row

ROWS_SHOWN = 60


@dataclass(frozen=True, repr=False)
class ExperimentResult:
    """What an experiment found. In a notebook it shows as a table.

    >>> rows = [{"corpus": "emodb", "uar": 0.8}]
    >>> result = ExperimentResult("cross-validate", "study", "uar", rows, {}, [], Path(), 10, 9.5)
    >>> result.to_frame()
      corpus  uar
    0  emodb  0.8
    """

    kind: str
    study: str
    metric: str
    """The study's metric."""
    rows: list[Row]
    """The result table. Each row has every score under its name, such as `uar` or `ccc`."""
    tables: dict[str, list[Row]]
    """The other tables, by the names of their CSV files."""
    notes: list[str]
    report: Path
    """The page; the CSV files and figures lie beside it."""
    computed: int
    """How many cells no earlier run had finished."""
    seconds: float

    def to_frame(self, table: str = "results") -> pd.DataFrame:
        """One of the experiment's tables, with a plain value in each cell.

        Args:
            table: `results` for the `rows`, or the name of one of the `tables`.

        Returns:
            The table as a DataFrame.
        """
        tables = {"results": self.rows, **self.tables}
        if table not in tables:
            hint = suggestion(table, tables) or f" (there are {', '.join(tables)})"
            raise InputError(f"the experiment has no table {table}{hint}")
        return pd.DataFrame(tables[table])

    def to_dict(self) -> dict[str, Any]:
        """The result as `eartune experiment --json` prints it."""
        return vars(self) | {"report": str(self.report)}

    def summary(self) -> tuple[list[str], list[list[Any]]]:
        """The headers and rows of a short table, with limits only for the study's metric."""
        rows = self.tables.get("best") or self.rows
        if len(rows) > ROWS_SHOWN:
            rows = self.tables.get("means", rows)
        limits = (f"{self.metric}_low", f"{self.metric}_high")
        headers = [
            header
            for header in rows[0]
            if header in limits or not _is_limit(header, rows[0])
            if any(row.get(header) is not None for row in rows)
        ]
        return headers, [[row.get(header) for header in headers] for row in rows]

    def __repr__(self) -> str:
        return f"ExperimentResult({self.kind!r}, {len(self.rows)} rows, {str(self.report)!r})"

    def _repr_html_(self) -> str:
        headers, rows = self.summary()
        frame = pd.DataFrame(rows, columns=headers).replace({None: float("nan")})
        notes = [*self.notes, f"The page, with every table and figure: {self.report}"]
        return notebook_html(f"{self.study}: {self.kind}", [frame.infer_objects()], notes)


def _is_limit(header: str, row: Row) -> bool:
    """A class named `low` has a column `f1_low`, which is not the limit of a score `f1`."""
    score, _, suffix = header.rpartition("_")
    return suffix in ("low", "high") and score in row
