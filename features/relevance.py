"""Weighting features by how well each alone tells the training classes apart."""

from collections.abc import Sequence

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.inputs import Vectors, in_chunks

# Added to both variances, so that no feature is silenced or drowns the rest.
FLOOR = 1e-3


def fisher_ratios(corpora: Sequence[Vectors], labels: Sequence[Indices]) -> Floats:
    """For each numeric column, the variance of the class means over that within the classes."""
    classes = max(own.max() for own in labels) + 1
    sums = squares = np.zeros(1)
    for vectors, own in zip(corpora, labels, strict=True):
        for chunk in in_chunks(len(own)):
            values, members = vectors.numeric(chunk), np.eye(classes, dtype=np.float32)[own[chunk]]
            sums, squares = sums + members.T @ values, squares + members.T @ np.square(values)
    counts = np.bincount(np.concatenate(labels))[:, np.newaxis]
    present = counts[:, 0] > 0
    means = sums[present] / counts[present]
    between = means.var(0)
    within = np.maximum(squares[present] / counts[present] - means**2, 0).mean(0)
    floor = FLOOR * (between + within) + 1e-12
    return ((between + floor) / (within + floor)).astype(np.float32)
