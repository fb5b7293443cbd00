"""The report's blocks on test data that was scored before: the log, and the conditions."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from eartune.search.registry.uses import Use
from eartune.search.report.page import Table


def conditions_table(
    rows: Sequence[Mapping[str, Any]], metric: str, title: str, *, name: str, origin: str
) -> Table:
    """The table of `evaluate --conditions`. `origin` names the examples that were scored."""
    cells = [
        [
            row["condition"],
            row[metric],
            *(row[f"{metric}_ci"] or (None, None)),
            row["change"],
            row["warned"],
        ]
        for row in rows
    ]
    frame = pd.DataFrame(
        cells, columns=["condition", title, "95% low", "95% high", "change", "warned"]
    )
    caption = (
        f"The score on {origin}, clean and under simulated conditions whose noises and rooms "
        "training never drew. The last column counts the examples that get a warning."
    )
    return Table(name, frame.dropna(axis="columns", how="all"), caption)


def uses_table(uses: Sequence[Use], title: str, *, name: str, model: str) -> Table:
    """Each time that a version was scored on test data, the latest first."""
    rows = [
        {
            "time (UTC)": pd.Timestamp(use.time).strftime("%Y-%m-%d %H:%M"),
            "command": use.command,
            "data": use.data,
            "n": use.n,
            title: use.score,
        }
        for use in reversed(uses)
    ]
    return Table(name, rows, f"Each time that {model} was scored on test data.", 10)
