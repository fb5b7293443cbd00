"""A small source-filter synthesiser: babble with a speaker's pitch, vocal tract and manner."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Self

import numpy as np
import numpy.typing as npt
from scipy.signal import lfilter

Samples = npt.NDArray[np.float64]

# Formants of a long vocal tract in Hz, roughly those of i, e, a, o, u and schwa.
VOWELS = (
    (280, 2250, 2900, 3400),
    (430, 1950, 2550, 3400),
    (720, 1200, 2500, 3400),
    (480, 850, 2450, 3400),
    (320, 850, 2300, 3400),
    (500, 1450, 2450, 3400),
)
BANDWIDTHS = (80, 100, 150, 220)


@dataclass(frozen=True)
class Voice:
    """What stays the same whenever one speaker talks."""

    pitch: float
    """Hz."""
    tract: float
    """The factor on every formant: a shorter vocal tract has higher ones."""

    @classmethod
    def draw(cls, rng: np.random.Generator, *, female: bool) -> Self:
        pitch, tract = (200, 1.15) if female else (115, 1.0)
        return cls(pitch * rng.lognormal(0, 0.1), tract * rng.lognormal(0, 0.035))


@dataclass(frozen=True)
class Manner:
    """How one utterance is spoken."""

    lift: float
    """Semitones above the speaker's usual pitch."""
    melody: float
    """The spread of pitch between syllables, in semitones."""
    effort: float
    """From about -2 (soft and breathy) to 2 (pressed and bright)."""


def speak(
    voice: Voice, manner: Manner, syllables: Sequence[float], rate: int, rng: np.random.Generator
) -> Samples:
    """Syllables of these lengths in seconds, each a consonant and a vowel, at an RMS of 1."""
    edges = np.round(np.cumsum([0, *syllables]) * rate).astype(int)
    source = _glottis(voice, manner, edges, rate, rng)
    speech = np.empty_like(source)
    for start, end in pairwise(edges):
        tract = _tract(int(rng.integers(len(VOWELS))), voice.tract, rate)
        onset = start + int((end - start) * rng.uniform(0.1, 0.3))
        vowel = lfilter([1.0], tract, source[onset:end]) * _envelope(end - onset)
        speech[onset:end] = vowel * (rng.uniform(0.6, 1.0) / _rms(vowel))
        hiss = np.diff(rng.standard_normal(onset - start + 1)) * _envelope(onset - start)
        speech[start:onset] = hiss * rng.uniform(0.02, 0.15)
    return speech / _rms(speech)


def _glottis(
    voice: Voice, manner: Manner, edges: npt.NDArray[np.int_], rate: int, rng: np.random.Generator
) -> Samples:
    """Pulses along a falling pitch contour, with breath noise and the tilt that effort gives."""
    count = int(edges[-1])
    semitones = manner.lift + manner.melody * rng.standard_normal(len(edges)).clip(-2, 2)
    semitones += np.linspace(1, -1, len(edges))
    cycles = np.cumsum(
        np.interp(np.arange(count), edges, voice.pitch * 2 ** (semitones / 12) / rate)
    )
    pulses = np.interp(np.arange(1, int(cycles[-1])), cycles, np.arange(count))
    whole = pulses.astype(int)
    strength = 1 + 0.04 * rng.standard_normal(len(pulses))
    breath = 0.015 * np.exp(-0.4 * manner.effort)
    source = (rng.random(count) - 0.5) * (breath * np.sqrt(12))
    # Each pulse is shared between two samples: rounding its time would be heard as jitter.
    source[whole] += strength * (1 - (pulses - whole))
    source[whole + 1] += strength * (pulses - whole)
    pole = np.exp(-2 * np.pi * 350 * 2 ** (0.8 * manner.effort) / rate)
    return lfilter([1.0, -1.0], np.convolve([1.0, -pole], [1.0, -0.98]), source)


@lru_cache(maxsize=64)
def _tract(vowel: int, scale: float, rate: int) -> Samples:
    """The denominator of an all-pole filter with one resonance per formant."""
    resonators = []
    for formant, bandwidth in zip(VOWELS[vowel], BANDWIDTHS, strict=True):
        if formant * scale < 0.45 * rate:
            radius = np.exp(-np.pi * bandwidth / rate)
            angle = 2 * np.pi * formant * scale / rate
            resonators.append(np.array([1, -2 * radius * np.cos(angle), radius**2]))
    return reduce(np.convolve, resonators)


def _envelope(count: int) -> Samples:
    position = (np.arange(count) + 0.5) / count
    return np.minimum(6 * position * (1 - position), 1)


def _rms(samples: Samples) -> float:
    return float(np.sqrt(samples @ samples / len(samples)))
