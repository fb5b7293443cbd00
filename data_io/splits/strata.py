"""What parts and folds should hold evenly: classes, ranges of a number, or rare labels."""

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Corpus
from eartune.data_io.tables.cells import Mask

_MOST_RANGES = 10
_MEMBERS_PER_RANGE = 5  # A fifth of them is held out, so every part can have every range.


def strata_of(corpus: Corpus, basis: Mask) -> pd.Series:
    """A name for each example, such that parts and folds should hold each name in proportion.

    Only the `basis` rows decide where ranges end and which labels are rare. The labels of a test
    part thus have no say in how the other rows are divided.
    """
    if corpus.kind == "classification" or not basis.any():
        return corpus.examples["label"]
    if corpus.kind == "regression":
        return _ranges(corpus, basis)
    return _rarest_labels(corpus.targets, basis)


def _ranges(corpus: Corpus, basis: Mask) -> pd.Series:
    """The quantile range of the mean of each example's speaker, since speakers move as a whole.

    Several targets are standardised and averaged.
    """
    targets = corpus.targets.astype(float)
    spreads = targets[basis].std(ddof=0)
    standardised = (targets - targets[basis].mean()) / spreads.where(spreads > 0)
    members = corpus.examples["key" if corpus.unit == "example" else "group"]
    means = standardised.mean(axis=1).groupby([members, basis]).transform("mean")
    # Without rounding, the order of the rows could decide a tie by way of the order of a sum.
    means = means.fillna(0).round(6)
    of_members = means[basis].groupby(members[basis]).first()
    count = int(np.clip(len(of_members) // _MEMBERS_PER_RANGE, 1, _MOST_RANGES))
    edges = np.quantile(of_members, np.arange(1, count) / count)
    return pd.Series(np.searchsorted(edges, means)).map("range {}".format)


def _rarest_labels(marks: pd.DataFrame, basis: Mask) -> pd.Series:
    """Common labels spread by themselves, so each example counts for the rarest that it has."""
    by_rarity = marks[basis].sum().sort_index().sort_values(kind="stable").index
    applies = marks[by_rarity] == 1
    return applies.idxmax(axis=1).where(applies.any(axis=1), "")
