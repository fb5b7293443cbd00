"""IEMOCAP's EmoEvaluation files, which give the agreed emotion of each turn of a dialogue."""

import re
from pathlib import Path

import pandas as pd

from eartune.data_io.formats.job import Format, Job, head, with_suffix
from eartune.data_io.formats.lines import numbered_lines

# A turn is named as Ses01F_impro01_M003. The first letter says who wore the motion-capture
# markers, and the last one says who speaks.
_TURN = re.compile(
    r"\[[\d.]+ *- *[\d.]+\]\s+"
    r"(?P<turn>(?P<dialogue>(?P<session>Ses\d+)[FM]_\w+)_(?P<gender>[FM])\w+)\s+(?P<label>\w+)\s+"
    r"\[(?P<valence>[\d.]+), *(?P<activation>[\d.]+), *(?P<dominance>[\d.]+)\]"
)
_NO_AGREEMENT = "xxx"


def _find(job: Job) -> list[Path]:
    return [path for path in with_suffix("txt")(job) if _TURN.search(head(path))]


def _read(job: Job, paths: list[Path]) -> pd.DataFrame:
    """A row for each turn's own file. The times are those of the dialogue, so they are not kept."""
    rows = []
    for path in paths:
        for _, line in numbered_lines(path):
            if match := _TURN.match(line):
                rows.append(_row(job, path, match.groupdict()))
    return pd.DataFrame(rows)


def _row(job: Job, path: Path, fields: dict[str, str]) -> dict[str, str]:
    turn = fields.pop("turn")
    return fields | {
        "file": job.recordings.locate(turn, path.parent),
        "label": "" if fields["label"] == _NO_AGREEMENT else fields["label"],
        "speaker": fields["session"] + fields["gender"],
        "gender": "female" if fields["gender"] == "F" else "male",
    }


IEMOCAP = Format(_find, _read)
