"""A DataFrame from whatever holds rows in Python, without importing the library that made it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from eartune.data_io.errors import InputError

FEATURES = "features"
"""The key of a matrix among a dictionary's columns."""
FEATURE_PATTERN = "feature_*"
"""The columns that such a matrix becomes."""


def as_frame(data: Any) -> pd.DataFrame:
    """A new DataFrame of a DataFrame, a dataset, a dictionary of columns or a list of rows.

    >>> as_frame({"features": [[0.5, 1.5]], "label": ["yes"], "site": "Oslo", "speaker": None})
      label  site  feature_0  feature_1
    0   yes  Oslo        0.5        1.5
    """
    if isinstance(data, pd.DataFrame):
        # audformat keeps each segment's file, start and end in the index.
        levels = [name for name in data.index.names if name is not None and name not in data]
        frame = data.reset_index(levels) if levels else data
    elif isinstance(data, Mapping):
        frame = _from_columns(data)
    else:
        frame = _with_class_names(_from_rows(data), getattr(data, "features", None))
    if frame.empty:
        raise InputError("the data has no rows")
    frame = frame.reset_index(drop=True).rename(columns=str)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"the data has several columns named {name}")
    return frame


def _from_rows(data: Any) -> pd.DataFrame:
    # Hugging Face, Polars and Arrow all have this, and it leaves a dataset's audio undecoded.
    if hasattr(data, "to_pandas") and isinstance(frame := data.to_pandas(), pd.DataFrame):
        return frame
    is_listed = isinstance(data, Iterable) or hasattr(data, "__getitem__")
    if is_listed and not isinstance(data, np.ndarray | np.generic | bytes):
        rows = list(data)
        if all(isinstance(row, Mapping) for row in rows):
            return pd.DataFrame([dict(row) for row in rows])
    raise InputError(
        "expected a path, a DataFrame, a dataset, a list of rows, or a dictionary of columns such "
        f"as {{'features': X, 'label': y}}, not {type(data).__name__}"
    )


def _with_class_names(frame: pd.DataFrame, features: object) -> pd.DataFrame:
    """A Hugging Face dataset numbers its classes, and marks unlabelled rows with -1."""
    if not isinstance(features, Mapping):
        return frame
    for column, feature in features.items():
        names = getattr(getattr(feature, "feature", feature), "names", None)
        if names and column in frame:
            frame[column] = [_class_names(cell, names) for cell in frame[column]]
    return frame


def _class_names(cell: Any, names: Sequence[str]) -> object:
    if np.ndim(cell):
        return [names[number] for number in cell]
    return "?" if pd.isna(cell) or cell < 0 else names[int(cell)]


def _from_columns(data: Mapping[str, Any]) -> pd.DataFrame:
    """Columns are matched by position, whatever their index. A single value serves every row."""
    columns = {name: column for name, column in data.items() if column is not None}
    features = _feature_columns(columns.pop(FEATURES)) if FEATURES in columns else {}
    columns |= features
    lengths = {name: len(column) for name, column in columns.items() if _is_column(column)}
    if len(set(lengths.values())) != 1:
        shown = {FEATURES if name in features else name: size for name, size in lengths.items()}
        sizes = ", ".join(f"{name} has {size}" for name, size in shown.items())
        raise InputError(f"each column needs a value for each example, but {sizes or 'none has'}")
    for name in lengths.keys() - features.keys():
        columns[name] = pd.Series(list(columns[name]), dtype=object).infer_objects()
    return pd.DataFrame(columns)


def _is_column(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _feature_columns(features: Any) -> dict[str, np.ndarray]:
    expected = f"{FEATURES} must be a matrix of numbers with a row for each example"
    try:
        matrix = np.asarray(features, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{expected}: {error}") from None
    if matrix.ndim != 2:
        raise InputError(f"{expected}, but its shape is {matrix.shape}")
    return {f"feature_{number}": column for number, column in enumerate(matrix.T)}
