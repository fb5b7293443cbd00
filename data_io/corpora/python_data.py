"""Data that is given from Python, saved as a table so that it serves wherever a manifest does.

The table is first written to a temporary folder that is named after its content. A study then keeps
that folder in its home, and so it can be resumed and evaluated by another process.
"""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.data_io.files import atomic
from eartune.data_io.tables.columns import COLUMNS
from eartune.data_io.tables.frames import as_frame
from eartune.data_io.tables.headers import header_key
from eartune.data_io.tables.sheets import cell_text

TABLE_NAME = "data.parquet"
_RATE_COLUMNS = ("rate", "sampling_rate", "sample_rate")


def as_path(data: object, *, file_header: str = "", find_files: bool = True) -> Path:
    """The path itself, or that of a table with the rows of a DataFrame, a dataset or some arrays.

    Audio that the rows hold is saved beside the table. With `find_files`, relative paths in the
    file column, which `file_header` may name, start at the current folder.

    >>> as_path({"text": ["yes", "no"], "label": [1, 0]}).name
    'data.parquet'
    """
    if isinstance(data, str | os.PathLike):
        return Path(data)
    frame = as_frame(data)
    with tempfile.TemporaryDirectory(dir=_scratch().name) as work:
        folder = Path(work, "table")
        folder.mkdir()
        column = _file_column(frame, file_header)
        if column is not None:
            frame[column] = _saved_audio(frame, column, folder, find_files)
        for name in frame.columns[frame.dtypes.map(_may_be_mixed)]:
            frame[name] = [cell_text(cell) for cell in frame[name]]
        content = frame.to_parquet(index=False)
        (folder / TABLE_NAME).write_bytes(content)
        named = Path(_scratch().name, _digest(content))
        if not named.exists():
            folder.rename(named)
    return named / TABLE_NAME


def is_temporary(path: Path) -> bool:
    """Whether `as_path` wrote this table, which is then gone when the program ends."""
    return path.name == TABLE_NAME and path.is_relative_to(_scratch().name)


def kept_in(path: Path, folder: Path) -> Path:
    """The path of a lasting copy in `folder` if the table is temporary, or else the path itself."""
    if not is_temporary(path):
        return path
    kept = folder / path.parent.name / TABLE_NAME
    if not kept.exists():
        # The table comes last, so that a copy which was cut short is made again.
        skip_table = shutil.ignore_patterns(TABLE_NAME)
        shutil.copytree(path.parent, kept.parent, ignore=skip_table, dirs_exist_ok=True)
        with atomic(kept) as temporary:
            shutil.copyfile(path, temporary)
    return kept


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """A folder that lasts as long as the program."""
    return tempfile.TemporaryDirectory(prefix="eartune-")


def _may_be_mixed(dtype: Any) -> bool:
    return pd.api.types.is_object_dtype(dtype) or isinstance(dtype, pd.CategoricalDtype)


def _file_column(frame: pd.DataFrame, file_header: str) -> str | None:
    """The column that holds audio itself, or else the one that the table's reader will take."""
    aliases = [file_header] if file_header else ["file", *COLUMNS["file"]]
    by_key = {header_key(name): name for name in frame}
    named = [by_key[header_key(alias)] for alias in aliases if header_key(alias) in by_key]
    holding = [name for name in named if not _is_path(frame[name].iloc[0])]
    if not holding:
        return next(iter(named), None)
    # A dataset's `path` or `file` often names a file on its maker's computer.
    rivals = {name: f"original {name}" for name in named if name != holding[0]}
    frame.columns = [rivals.get(name, name) for name in frame]
    return holding[0]


def _is_path(cell: object) -> bool:
    return cell is None or isinstance(cell, str | os.PathLike) or pd.api.types.is_number(cell)


def _saved_audio(frame: pd.DataFrame, column: str, folder: Path, find_files: bool) -> list[str]:
    """The name of each row's file. Audio that has no file yet is written into the folder."""
    rates: Iterable[Any] = next(
        (frame[name] for name in _RATE_COLUMNS if name in frame), [None] * len(frame)
    )
    names = []
    problems: list[Problem] = []
    for row, (cell, rate) in enumerate(zip(frame[column], rates, strict=True), 1):
        if isinstance(cell, Mapping) and cell.get("array") is None and not cell.get("bytes"):
            cell = cell.get("path")
        if _is_path(cell):
            name = cell_text(cell)
            is_here = find_files and Path(name).is_file()
            names.append(str(Path(name).absolute()) if is_here else name)
            continue
        try:
            content, suffix = _encoded(cell, rate)
        except InputError as error:
            problems.append((row, f"{column}: {error}"))
            continue
        names.append(_digest(content) + suffix)
        (folder / names[-1]).write_bytes(content)
    raise_problems("the data", problems)
    return names


def _encoded(cell: Any, rate: Any) -> tuple[bytes, str]:
    """The content and the suffix of an audio file for a cell's bytes or samples."""
    from scipy.io import wavfile

    from eartune.data_io.audio.signals import as_signal

    if isinstance(cell, bytes):
        cell = {"bytes": cell}
    if isinstance(cell, Mapping) and cell.get("bytes"):
        return cell["bytes"], Path(cell.get("path") or "").suffix or ".wav"
    if isinstance(cell, Mapping):
        cell, rate = cell["array"], cell.get("sampling_rate", rate)
    elif isinstance(cell, tuple) and len(cell) == 2:
        cell, rate = cell
    if not pd.api.types.is_number(rate) or not 0 < rate < np.iinfo(np.int32).max:
        raise InputError("samples need their rate; give it in a column named `rate`")
    # Unlike libsndfile, SciPy writes no time of day, so equal samples give equal files.
    content = io.BytesIO()
    wavfile.write(content, int(rate), as_signal(cell))
    return content.getvalue(), ".wav"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
