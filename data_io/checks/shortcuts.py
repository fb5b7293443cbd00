"""How well a clip's duration, level or sample rate tells its class, with no listening."""

import numpy as np
import numpy.typing as npt
import pandas as pd

from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.splits.folds import grouped_folds, most_folds
from eartune.data_io.splits.grouping import Grouping

MARGIN = 0.1
"""How far above chance a UAR must be to count, besides three standard errors."""
_FOLDS = 10
_ROWS_PER_CLASS = 2000
_QUIETEST = -90


def find_shortcuts(corpus: Corpus, grouping: Grouping) -> dict[str, float]:
    """The UAR of each property that is well above chance on the rows in `grouping`."""
    if corpus.examples["seconds"].isna().any():
        return {}
    # Keys are digests, so the first rows of each class are a sample that ignores row order.
    sample = grouping.table.groupby("stratum").head(_ROWS_PER_CLASS)
    counts = sample["stratum"].value_counts().to_numpy()
    chance = 1 / len(counts)
    standard_error = np.sqrt((chance * (1 - chance) / counts).sum()) / len(counts)
    threshold = chance + max(MARGIN, 3 * standard_error)
    uars = shortcut_uars(corpus, grouping.take(sample.index.to_numpy()))
    return {name: uar for name, uar in uars.items() if uar > threshold}


def shortcut_uars(corpus: Corpus, grouping: Grouping) -> dict[str, float]:
    """The pooled UAR of the nearest class mean of each property, by speaker-grouped folds."""
    count = most_folds([grouping], _FOLDS)
    if count < 2:
        return {}
    (folds,) = grouped_folds([grouping], count)
    classes = grouping.table["stratum"]
    examples = corpus.examples[["seconds", "level", "rate"]].iloc[grouping.rows]
    properties = {
        "duration": np.log(examples[["seconds"]]),
        "level": examples[["level"]].clip(lower=_QUIETEST),
        "sample rate": pd.get_dummies(examples["rate"], dtype=float),
    }
    uars = {}
    for name, values in properties.items():
        if values.nunique().max() == 1:
            continue
        hits = pd.Series(False, classes.index)
        for fit, held in folds:
            means = values.loc[fit].groupby(classes.loc[fit]).mean()
            nearest = _nearest(values.loc[held].to_numpy(), means.to_numpy())
            hits.loc[held] = means.index[nearest] == classes.loc[held].to_numpy()
        uars[name] = float(hits.groupby(classes).mean().mean())
    return uars


def _nearest(points: npt.NDArray[np.float64], means: npt.NDArray[np.float64]) -> Indices:
    """scikit-learn's NearestCentroid does this, but importing it would delay every search."""
    return np.linalg.norm(points[:, None] - means, axis=2).argmin(axis=1)
