"""Weighting features by how well each alone tells the training classes apart."""

from collections.abc import Sequence

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.inputs import Vectors, in_chunks

# Added to both variances, so that no feature is silenced or drowns the rest.
FLOOR = 1e-3


def fisher_ratios(corpora: Sequence[Vectors], labels: Sequence[Indices]) -> Floats:
    """For each numeric column, the variance of the class means over that within the classes."""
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
    between = means.var(0)
    within = np.maximum(mean_squares - means**2, 0).mean(0)
    floor = FLOOR * (between + within) + 1e-12
    return ((between + floor) / (within + floor)).astype(np.float32)
