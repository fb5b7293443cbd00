"""Weighting features by how well each alone predicts the training targets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices
from eartune.features.inputs import Vectors, in_chunks

# Added to both variances, so that no feature is silenced or drowns the rest.
FLOOR = 1e-3

Variances = npt.NDArray[np.floating]


def fisher_ratios(corpora: Sequence[Vectors], labels: Sequence[npt.NDArray[Any]]) -> Floats:
    """For each numeric column, the variance that goes with the targets over that which does not.

    Each corpus's `labels` are class numbers, or rows of values with NaN for missing ones.
    """
    variances = _class_variances if labels[0].ndim == 1 else _linear_variances
    between, within = variances(corpora, labels)
    floor = FLOOR * (between + within) + 1e-12
    return ((between + floor) / (within + floor)).astype(np.float32)


def _linear_variances(
    corpora: Sequence[Vectors], labels: Sequence[Floats]
) -> tuple[Variances, Variances]:
    """The share of each column's variance that a line in a target explains, and the rest.

    With several targets, it is the mean share.
    """
    counts = sums = squares = products = np.zeros(1)
    all_targets = np.ma.masked_invalid(np.concatenate(labels))
    centres = all_targets.mean(0).filled(0)
    for vectors, targets in zip(corpora, labels, strict=True):
        for chunk in in_chunks(len(targets)):
            values = vectors.numeric(chunk)
            known = np.isfinite(targets[chunk]).T.astype(np.float32)
            counts = counts + known.sum(1, keepdims=True)
            sums = sums + known @ values
            squares = squares + known @ np.square(values)
            products = products + np.nan_to_num(targets[chunk] - centres).T @ values
    counts = np.maximum(counts, 1)
    column_variances = squares / counts - np.square(sums / counts)
    target_variances = all_targets.var(0).filled(0)[:, np.newaxis]
    explained = np.square(products / counts) / np.maximum(
        column_variances * target_variances, 1e-12
    )
    share = explained.clip(max=1).mean(0)
    return share, 1 - share


def _class_variances(
    corpora: Sequence[Vectors], labels: Sequence[Indices]
) -> tuple[Variances, Variances]:
    """The variance of each column's class means, and its variance within the classes."""
    counts = np.bincount(np.concatenate(labels))
    one_hot = np.eye(len(counts), dtype=np.float32)
    sums = squares = np.zeros(1)
    for vectors, corpus_labels in zip(corpora, labels, strict=True):
        for chunk in in_chunks(len(corpus_labels)):
            values = vectors.numeric(chunk)
            membership = one_hot[corpus_labels[chunk]].T
            sums = sums + membership @ values
            squares = squares + membership @ np.square(values)
    present = counts > 0
    means = sums[present] / counts[present, np.newaxis]
    mean_squares = squares[present] / counts[present, np.newaxis]
    return means.var(0), np.maximum(mean_squares - means**2, 0).mean(0)
