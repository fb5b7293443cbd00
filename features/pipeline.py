"""The one way from a signal to features, for the cache and for audio in memory alike."""

from collections.abc import Collection, Sequence

import numpy as np

from eartune.data_io.audio.signals import resample
from eartune.data_io.corpus import Floats
from eartune.features.extractor import Extractor
from eartune.features.rows import Stored

Signal = tuple[Floats, int]
"""Mono samples and their rate."""

LARGEST_HALF = float(np.finfo(np.float16).max)


def extract_signals(
    extractor: Extractor, signals: Sequence[Signal], feature_sets: Collection[str]
) -> list[dict[str, Stored]]:
    """These sets of each signal, at the precision at which they are stored."""
    resampled = [resample(samples, rate, extractor.sample_rate) for samples, rate in signals]
    return [
        {name: _rounded(matrices[name], precision_of(extractor, name)) for name in feature_sets}
        for matrices in extractor.extract_many(resampled, feature_sets)
    ]


def precision_of(extractor: Extractor, feature_set: str) -> str:
    """The name of the NumPy type in which a set is stored."""
    return "float16" if feature_set in extractor.half_precision else "float32"


def _rounded(matrix: Stored, dtype: str) -> Stored:
    if dtype == "float16" and matrix.dtype != dtype:
        matrix = matrix.clip(-LARGEST_HALF, LARGEST_HALF)
    return np.ascontiguousarray(matrix, dtype)
