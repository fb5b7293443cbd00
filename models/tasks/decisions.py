"""Gathering clips into decisions, such as one for each person or visit."""

from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from eartune.data_io.corpus import Corpus, Floats, Indices


def decision_units(corpus: Corpus) -> Indices | None:
    """For each example, the number of its decision in sorted order. None without `decide_by`."""
    decisions = corpus.examples["decision"]
    if (decisions == "").all():
        return None
    return pd.factorize(decisions, sort=True)[0]


def mean_of_each(rows: npt.NDArray[np.floating], units: Indices) -> Floats:
    """The mean of each unit's rows, in ascending order of the units. NaN is left out.

    >>> mean_of_each(np.array([[1.0], [5.0], [2.0], [np.nan]]), np.array([7, 3, 7, 7])).tolist()
    [[5.0], [1.5]]
    """
    distinct, unit_of_row = np.unique(units, return_inverse=True)
    is_known = ~np.isnan(rows)
    sums = np.zeros((len(distinct), rows.shape[1]))
    counts = np.zeros_like(sums)
    np.add.at(sums, unit_of_row, np.where(is_known, rows, 0))
    np.add.at(counts, unit_of_row, is_known)
    with np.errstate(invalid="ignore"):
        return (sums / counts).astype(np.float32)


def first_of_each(rows: npt.NDArray[Any], units: Indices) -> npt.NDArray[Any]:
    """The first row of each unit, in ascending order of the units."""
    return rows[np.unique(units, return_index=True)[1]]
