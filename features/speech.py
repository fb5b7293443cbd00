"""Finding the speech in a signal, by its level against the steady background and by its voicing.

A frame is speech if it rises above the background around it, as syllables, whispers and laughs do,
or if it is loud and voiced, as a sustained vowel or a cry is. Both tests compare the signal with
itself, so its level does not matter. Apart from arithmetic, each step is a matrix product, a moving
mean or a moving maximum, which ONNX has as `MatMul`, `AveragePool` and `MaxPool`.

Stored models trim with these constants, so a detector that decides otherwise needs a new setting.
"""

import math
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import sliding_window_view

from eartune.data_io.audio.signals import resample
from eartune.data_io.corpus import Floats

Mask = npt.NDArray[np.bool_]
Value = TypeVar("Value", bound=np.generic)

RATE = 16_000
FRAME = 640
HOP = 160
BLOCK_FRAMES = 1024
HERTZ = np.fft.rfftfreq(FRAME, 1 / RATE)
WINDOW = np.hanning(FRAME + 1)[:-1].astype(np.float32)
TINY = 1e-14

BAND_EDGES = (100, 500, 1000, 1500, 2000, 2500, 3000, 3500, 4000, 5500, 8000)
VOICED_BINS = slice(4, 100)  # From 100 to 2500 Hz.
PITCH_PERIODS = np.arange(16, 247) / RATE  # From 1000 down to 65 Hz, which leaves out mains hum.

# How many frames, or bins, each moving window takes on either side of its centre.
LEVEL_REACH = 1
ENVELOPE_REACH = 10
VOICING_REACH = 7
BACKGROUND_REACH = 20
SUSTAINED_REACH = 3
FADE_REACH = 30
HOARSE_REACH = 50
# In a recording, a sound is compared with the loudest speech within this many frames.
LOUDEST_BEFORE = 500
LOUDEST_AFTER = 50

LEAST_CONTRAST = 10 ** (4 / 10)
CLEAR_VOICING = 0.85
FAINT_VOICING = 0.5
LEAST_POWER = 10 ** (-85 / 10)
# The least power of a frame, as a share of the loudest speech's.
SPEECH_RANGE = 10 ** (-35 / 10)
VOICED_RANGE = 10 ** (-25 / 10)
OCCUPIED_RANGE = 10 ** (-55 / 10)


class Span(NamedTuple):
    """From the sample `start` up to, but without, the sample `stop`."""

    start: int
    stop: int


def speech_span(signal: Floats, rate: int) -> Span | None:
    """From the start of a clip's first speech to the end of its last; None if it has no speech.

    >>> time = np.arange(RATE) / RATE
    >>> vowel = sum(np.sin(2 * np.pi * 150 * k * time) / k for k in range(1, 12)) / 10
    >>> span = speech_span(np.pad(vowel, RATE).astype(np.float32), RATE)
    >>> round(span.start / RATE, 1), round(span.stop / RATE, 1)
    (1.0, 2.0)
    >>> speech_span(np.zeros(RATE, np.float32), RATE) is None
    True
    """
    frames = np.flatnonzero(speech_frames(resample(signal, rate, RATE), is_clip=True))
    if not len(frames):
        return None
    return _span_of(frames[0], frames[-1], rate, len(signal))


def speech_stretches(signal: Floats, rate: int, *, shortest_pause: float = 0.5) -> list[Span]:
    """The stretches of speech in a recording, between pauses of at least `shortest_pause` seconds.

    Whether a moment is speech depends only on the 6.5 s before it and the 1.5 s after it. For live
    audio, call this on a rolling buffer and take all but its last 1.5 s as final.
    """
    frames = np.flatnonzero(speech_frames(resample(signal, rate, RATE), is_clip=False))
    if not len(frames):
        return []
    pauses = np.flatnonzero(np.diff(frames) > max(shortest_pause * RATE / HOP, 1))
    stretches = np.split(frames, pauses + 1)
    return [_span_of(stretch[0], stretch[-1], rate, len(signal)) for stretch in stretches]


def speech_frames(signal: Floats, *, is_clip: bool) -> Mask:
    """Whether each 10 ms of a 16 kHz signal is speech.

    Faint sounds are judged against the loudest speech of a whole clip, or else of their vicinity.
    """
    bands, voicing = _measure(signal)
    power = bands.sum(1)
    # The background is the highest level that a band holds for 0.4 s. Unlike a low percentile, it
    # follows steps, so noise that pads a clip is background even beside digital silence.
    background = _moving_max(_moving_min(bands, BACKGROUND_REACH), BACKGROUND_REACH)
    stands_out = _sustained((bands / background).mean(1) > LEAST_CONTRAST)
    # A hoarse voice, or one in noise, is clearly voiced only now and then.
    near_clear_voicing = _moving_max(_sustained(voicing > CLEAR_VOICING), HOARSE_REACH)
    voiced = near_clear_voicing & _sustained(voicing > FAINT_VOICING)
    candidates = np.where((stands_out | voiced) & (power > LEAST_POWER), power, 0)
    if is_clip:
        loudest = candidates.max(keepdims=True)
    else:
        loudest = _windows(candidates, LOUDEST_BEFORE, LOUDEST_AFTER).max(-1)
    audible = (power > loudest * SPEECH_RANGE) & (loudest > 0)
    certain = audible & (stands_out | (voiced & (power > loudest * VOICED_RANGE)))
    # A slow fade looks like background, so beside certain speech the nearby minimum stands in.
    above_minimum = power > _moving_min(power, FADE_REACH) * LEAST_CONTRAST
    fading = audible & _sustained(above_minimum) & _moving_max(certain, FADE_REACH)
    return certain | fading


def occupied_bandwidth(signal: Floats, rate: int) -> float:
    """The highest frequency, in Hz and up to 8000, within 55 dB of the spectrum's peak."""
    frames = _frames(resample(signal, rate, RATE))[:: FRAME // HOP]
    # The frames at the ends are cut off abruptly, which spreads them over all frequencies.
    frames = frames[1:-1] if len(frames) > 2 else frames
    blocks = np.array_split(frames, math.ceil(len(frames) / BLOCK_FRAMES))
    spectrum = np.sum([np.square(_magnitudes(block)).sum(0) for block in blocks], axis=0)
    occupied = spectrum > spectrum[VOICED_BINS.start :].max() * OCCUPIED_RANGE
    return float(HERTZ[occupied].max(initial=0))


def _measure(signal: Floats) -> tuple[Floats, Floats]:
    """Each frame's power in each band, and its voicing."""
    frames = _frames(signal)
    bands = np.empty((len(frames), len(BAND_EDGES) - 1), np.float32)
    voicing = np.empty(len(frames), np.float32)
    for first in range(0, len(frames), BLOCK_FRAMES):
        # Each block takes in its neighbours' frames, so that the moving means are seamless.
        margin = min(first, VOICING_REACH)
        magnitudes = _magnitudes(frames[first - margin : first + BLOCK_FRAMES + VOICING_REACH])
        kept = slice(margin, margin + BLOCK_FRAMES)
        block = slice(first, first + BLOCK_FRAMES)
        bands[block] = _moving_mean(np.square(magnitudes) @ band_filters(), LEVEL_REACH)[kept]
        spectrum = _moving_mean(magnitudes[:, VOICED_BINS], VOICING_REACH)[kept]
        # This is the cosine between the compressed spectrum and a comb, up to a constant factor.
        matches = np.sqrt(spectrum) @ pitch_combs()
        voicing[block] = matches.max(1) / np.sqrt(spectrum.sum(1) + TINY)
    return bands + TINY, voicing


@cache
def band_filters() -> Floats:
    """Bins × bands, which turns squared magnitudes into each band's mean square."""
    lower = np.array(BAND_EDGES[:-1])
    upper = np.array(BAND_EDGES[1:])
    in_band = (HERTZ[:, None] >= lower) & (HERTZ[:, None] < upper)
    return np.where(in_band, 2 / (FRAME * np.square(WINDOW).sum()), 0).astype(np.float32)


@cache
def pitch_combs() -> Floats:
    """Bins × pitches, which measures how far a spectrum's harmonics stand above its envelope."""
    bins = np.eye(len(HERTZ[VOICED_BINS]), dtype=np.float32)
    without_envelope = bins - _moving_mean(bins, ENVELOPE_REACH).T
    phases = 2 * np.pi * HERTZ[VOICED_BINS, None] * PITCH_PERIODS
    # A pitch correlates at its period but not at half of it, whereas a rumble does at both.
    combs = np.cos(phases) - np.cos(phases / 2) / 2
    return (without_envelope @ combs).astype(np.float32)


def _frames(signal: Floats) -> Floats:
    """A frame centred on each 10 ms, with silence beyond the signal's ends."""
    count = max(math.ceil(len(signal) / HOP), 1)
    before = (FRAME - HOP) // 2
    padded = np.pad(signal, (before, count * HOP - len(signal) + before))
    return sliding_window_view(padded, FRAME)[::HOP]


def _magnitudes(frames: Floats) -> Floats:
    return np.abs(np.fft.rfft(frames * WINDOW))


def _span_of(first_frame: int, last_frame: int, rate: int, length: int) -> Span:
    start = int(first_frame) * HOP * rate // RATE
    stop = (int(last_frame) + 1) * HOP * rate // RATE
    return Span(start, min(stop, length))


def _sustained(mask: Mask) -> Mask:
    """Without the runs under 70 ms, which are clicks or chance."""
    windows = sliding_window_view(np.pad(mask, SUSTAINED_REACH), 2 * SUSTAINED_REACH + 1)
    return _moving_max(windows.min(-1), SUSTAINED_REACH)


def _windows(values: npt.NDArray[Value], before: int, after: int) -> npt.NDArray[Value]:
    """Each row with its neighbours on a new last axis; the first and last rows are repeated."""
    rows = np.arange(-before, len(values) + after).clip(0, len(values) - 1)
    return sliding_window_view(values[rows], before + 1 + after, axis=0)


def _moving_mean(values: Floats, reach: int) -> Floats:
    return _windows(values, reach, reach).mean(-1)


def _moving_min(values: Floats, reach: int) -> Floats:
    return _windows(values, reach, reach).min(-1)


def _moving_max(values: npt.NDArray[Value], reach: int) -> npt.NDArray[Value]:
    return _windows(values, reach, reach).max(-1)
