"""The one way from a signal to features, for the cache and for audio in memory alike."""

from collections.abc import Collection, Sequence

import numpy as np

from eartune.data_io.audio.signals import resample
from eartune.data_io.corpus import Floats
from eartune.features.extractor import Extractor
from eartune.features.levels import at_speech_level
from eartune.features.rows import Stored
from eartune.features.speech import occupied_bandwidth, speech_span

Signal = tuple[Floats, int]
"""Mono samples and their rate."""

LARGEST_HALF = float(np.finfo(np.float16).max)
SPEECH_FACTS = "speech-facts"
"""A set that every extractor gives when it trims: 1 if a clip has speech, and its bandwidth."""
SPEECH_FACTS_WIDTH = 2


def extract_signals(
    extractor: Extractor, signals: Sequence[Signal], feature_sets: Collection[str]
) -> list[dict[str, Stored]]:
    """Resample, trim and level each signal, and give these sets at their stored precision."""
    prepared = [_prepared(extractor, signal) for signal in signals]
    outputs = [name for name in feature_sets if name != SPEECH_FACTS]
    extracted: list[dict[str, Floats]] = [{} for _ in signals]
    if outputs:
        extracted = extractor.extract_many([samples for samples, _ in prepared], outputs)
    results = []
    for (samples, has_speech), matrices in zip(prepared, extracted, strict=True):
        result = {name: _rounded(matrices[name], precision_of(extractor, name)) for name in outputs}
        if SPEECH_FACTS in feature_sets:
            bandwidth = occupied_bandwidth(samples, extractor.sample_rate)
            result[SPEECH_FACTS] = np.array([[has_speech, bandwidth]], np.float32)
        results.append(result)
    return results


def _prepared(extractor: Extractor, signal: Signal) -> tuple[Floats, bool]:
    """The samples that the extractor is given, and whether they count as speech."""
    samples = resample(*signal, extractor.sample_rate)
    if extractor.trim:
        span = speech_span(samples, extractor.sample_rate)
        if span is None:
            return samples, False
        samples = samples[span.start : span.stop]
    if extractor.normalise_level:
        samples = at_speech_level(samples)
    return samples, True


def precision_of(extractor: Extractor, feature_set: str) -> str:
    """The name of the NumPy type in which a set is stored."""
    return "float16" if feature_set in extractor.half_precision else "float32"


def _rounded(matrix: Stored, dtype: str) -> Stored:
    if dtype == "float16" and matrix.dtype != dtype:
        matrix = matrix.clip(-LARGEST_HALF, LARGEST_HALF)
    return np.ascontiguousarray(matrix, dtype)
