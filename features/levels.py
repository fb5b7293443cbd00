"""Measuring and setting a signal's level."""

import numpy as np

from eartune.data_io.corpus import Floats

SPEECH_LEVEL = -26
"""In dB below full scale: the customary level of speech in ITU-T's tests."""


def amplitude(decibels: float) -> float:
    """The factor on a signal that changes its level by this much.

    >>> amplitude(-20)
    0.1
    """
    return float(10 ** (decibels / 20))


def root_mean_square(signal: Floats) -> float:
    return float(np.sqrt(np.square(signal, dtype=np.float64).mean()))


def within_full_scale(signal: Floats) -> Floats:
    """The signal, turned down if its peaks would be clipped."""
    peak = float(np.abs(signal).max())
    return signal / peak if peak > 1 else signal


def at_speech_level(signal: Floats) -> Floats:
    """The signal at `SPEECH_LEVEL`, or as near as its peaks allow. Silence stays as it is."""
    level = root_mean_square(signal)
    return within_full_scale(signal * (amplitude(SPEECH_LEVEL) / level)) if level else signal
