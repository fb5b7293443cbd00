"""Audio files whose labels and speakers are spelt out in their names."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from eartune.data_io.errors import InputError, some
from eartune.data_io.formats.job import Format, Job
from eartune.data_io.name_patterns import compile_pattern


def with_fields(job: Job, rows: pd.DataFrame, names: Iterable[str], pattern: str) -> pd.DataFrame:
    """The rows whose names fit the pattern, with a column for each of its fields."""
    expression = compile_pattern(pattern)
    names = [name.replace("\\", "/") for name in names]
    matches = [expression.search(name) for name in names]
    misfits = [name for name, match in zip(names, matches, strict=True) if not match]
    shown = some([Path(name).name for name in dict.fromkeys(misfits)])
    if len(misfits) == len(names):
        raise InputError(f"no name fits the pattern {pattern}; the names are {shown or 'empty'}")
    if misfits:
        job.notes.append(f"Left out what does not fit the pattern: {shown}.")
    fields = {name: [match[name] for match in matches if match] for name in expression.groupindex}
    return rows[[bool(match) for match in matches]].assign(**fields)


def _read(job: Job, paths: list[Path]) -> pd.DataFrame:
    """Just the files: the importer applies the pattern, as it does to every format."""
    if not job.pattern:
        raise InputError("this format needs --pattern, such as '{speaker}_{label}_*.wav'")
    job.note_skipped_files()
    return pd.DataFrame({"file": map(str, paths), "split": map(job.split_of, paths)})


PATTERN = Format(lambda job: job.audio_files if job.pattern else [], _read)
