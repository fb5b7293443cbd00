"""An experiment's folder: a CSV file for each table, PNG and PDF for each figure, and the page."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from eartune.data_io.errors import InputError
from eartune.data_io.files import atomic
from eartune.data_io.tables.table import write_csv
from eartune.search.experiments.experiment import Findings
from eartune.search.report import page

LISTING = "experiment.json"
"""Names the files that are ours to replace."""


def check_output(folder: Path) -> Path:
    folder = folder.expanduser().resolve()
    if folder.is_file():
        raise InputError(f"{folder} is a file; the output should be a folder")
    visible = any(not path.name.startswith(".") for path in folder.glob("*"))
    if visible and not (folder / LISTING).exists():
        raise InputError(f"{folder} holds other files: name a new folder, or an experiment's")
    return folder


def write_findings(
    title: str,
    findings: Findings,
    tables: Sequence[page.Table],
    predictions: pd.DataFrame,
    folder: Path,
) -> list[Path]:
    """The files written, the page last. Those of an earlier experiment there are removed."""
    main, *others = tables
    notes = [page.Note(note) for note in findings.notes]
    sections = [
        page.Section("Results", [findings.method, *findings.plots, main, *notes]),
        page.Section("Details", others),
    ]
    whole = page.Page(title, sections)
    listing = folder / LISTING
    earlier = json.loads(listing.read_bytes())["files"] if listing.exists() else []
    # The listing comes first, so that a folder that is cut off half written is still ours.
    _list(listing, earlier)
    write_csv(predictions, folder / "predictions.csv")
    files = [folder / "predictions.csv", *whole.export(folder), whole.write(folder / "report.html")]
    for path in folder.iterdir():
        if path.name in earlier and path not in files:
            path.unlink()
    _list(listing, [path.name for path in files])
    return files


def _list(listing: Path, names: Sequence[str]) -> None:
    with atomic(listing) as temporary:
        temporary.write_text(json.dumps({"files": names}, indent=1))
