"""Audacity's exported label tracks: start, end and label, between tabs."""

import csv
import re
from pathlib import Path

import pandas as pd

from eartune.data_io.formats.job import Format, Job, head, with_suffix
from eartune.data_io.formats.lines import numbered_lines, timed_rows

_TIMES = re.compile(r'(?m)^ *"?\d[\d.,Ee+-]*"? *\t *"?\d[\d.,Ee+-]*"?(\s|$)')


def _find(job: Job) -> list[Path]:
    return [path for path in with_suffix("txt")(job) if _TIMES.search(head(path))]


def _fields(line: str) -> list[str]:
    """Audacity quotes nothing, but a spreadsheet that saved the file again may quote everything."""
    return next(csv.reader([line], delimiter="\t")) if line[0] == '"' else line.split(maxsplit=2)


def _read(job: Job, paths: list[Path]) -> pd.DataFrame:
    parts = []
    for path in paths:
        lines = ((number, _fields(line)) for number, line in numbered_lines(path))
        # A line that starts with a backslash holds the frequency range of the label above it.
        records = {number: fields for number, fields in lines if fields[0] != "\\"}
        name = path.stem
        if not job.recordings.find(name, path.parent):
            name = re.sub(r"(?i)(?<=.)[ _.-]labels?$", "", name)
        rows = timed_rows(path, records, ["start", "end", "label"], needed=2)
        parts.append(rows.assign(file=job.recordings.locate(name, path.parent)))
    rows = pd.concat(parts, ignore_index=True)
    points = rows["start"] == rows["end"]
    if points.any():
        job.notes.append(f"Point labels mark no stretch of audio: left out {points.sum()}.")
    return rows[~points]


AUDACITY = Format(_find, _read)
