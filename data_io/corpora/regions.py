"""Label Studio's exports, whose label cells hold a JSON list of regions."""

import json
from dataclasses import replace
from typing import Any

import pandas as pd

from eartune.data_io.tables.table import Table

_REGIONS = r'\[\s*\{.*"(?:labels|choices)"'


def with_a_row_for_each_region(table: Table) -> Table:
    """The table itself, unless its labels are regions. The regions of a row share its number."""
    if not table.column("label").str.match(_REGIONS).any():
        return table
    rows = []
    numbers = []
    for position, (number, cell) in enumerate(table.cells["label"].items()):
        try:
            regions = [_region_cells(region) for region in json.loads(cell or "[]")]
        except (ValueError, TypeError, AttributeError, KeyError):
            table.problems.append((number, "label is not a list of regions with one label each"))
            continue
        rows += regions
        numbers += [position] * len(regions)
    cells = table.cells.iloc[numbers]
    added = pd.DataFrame(rows, cells.index, ["label", "start", "end"], dtype="str")
    notes = list(table.notes)
    if unlabelled := len(table.cells) - len(set(numbers)):
        notes.append(f"Left out the rows that have no regions ({unlabelled}).")
    headers = table.headers | {"start": "start", "end": "end"}
    return replace(table, cells=cells.assign(**added), headers=headers, notes=notes)


def _region_cells(region: dict[str, Any]) -> list[str]:
    (label,) = region.get("labels") or region["choices"]
    return [str(label).strip(), str(region.get("start", "")), str(region.get("end", ""))]
