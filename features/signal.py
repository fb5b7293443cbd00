"""The feature sets that stay close to the signal: its samples and its log-mel spectrogram."""

from functools import cache
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eartune.data_io.corpus import Floats
from eartune.features.extractor import Extractor
from eartune.features.parameters import Parameter, Positive

FRAME_RATE = 100
FRAME_SECONDS = 0.025
POWER_FLOOR = 1e-10
LOGMEL_BANDS = 64
BLOCK_FRAMES = 2048  # Transformed at once, so a long clip needs little more than its result.


def mel_edges(rate: int, bands: int) -> Floats:
    """Frequencies in Hz on Slaney's mel scale. Band n reaches from edge n to edge n + 2."""
    # The scale is linear up to 1 kHz, which is 15 mel; above, 27 mel multiply it by 6.4.
    mels = np.linspace(0, 15 + 27 * np.log(rate / 2000) / np.log(6.4), bands + 2)
    return np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))


@cache
def mel_filters(rate: int, frame_length: int, bands: int) -> Floats:
    """Triangles of unit area on Slaney's mel scale up to half the rate, as bins × bands."""
    edges = mel_edges(rate, bands)
    low = edges[:-2]
    centre = edges[1:-1]
    high = edges[2:]
    hertz = np.fft.rfftfreq(frame_length, 1 / rate)[:, None]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    return (triangles.clip(min=0) * 2 / (high - low)).astype(np.float32)


def log_mel(signal: Floats, *, rate: int, bands: int) -> Floats:
    """Log10 mel power of 25 ms Hann frames centred every 10 ms, as frames × bands.

    There is a frame for each whole 10 ms, and a shorter signal still gets one.

    >>> log_mel(np.zeros(16_000, np.float32), rate=16_000, bands=64).shape
    (100, 64)
    """
    length = round(FRAME_SECONDS * rate)
    count = max(len(signal) * FRAME_RATE // rate, 1)
    padded = np.pad(signal, (length + 1) // 2, mode="reflect" if len(signal) else "constant")
    frames = sliding_window_view(padded, length)
    # Each start is rounded alone: at 22,050 Hz a whole-sample hop would drift.
    starts = np.arange(count) * rate // FRAME_RATE
    window = np.hanning(length + 1)[:-1].astype(np.float32)
    filters = mel_filters(rate, length, bands)
    power = np.empty((count, bands), np.float32)
    for first in range(0, count, BLOCK_FRAMES):
        block = slice(first, first + BLOCK_FRAMES)
        spectrum = np.fft.rfft(frames[starts[block]] * window)
        power[block] = (spectrum.real**2 + spectrum.imag**2) @ filters
    return np.log10(power.clip(min=POWER_FLOOR, out=power), out=power)


class LogMel(Extractor):
    """A log-mel spectrogram of 64 bands."""

    frames = ("logmel",)

    def version(self) -> str:
        return "1"

    def names(self, feature_set: str) -> list[str]:
        return [f"logmel_{band}" for band in range(LOGMEL_BANDS)]

    def extract(self, signal: Floats) -> dict[str, Floats]:
        return {"logmel": log_mel(signal, rate=self.sample_rate, bands=LOGMEL_BANDS)}


class Waveform(Extractor):
    """The samples themselves, one to a row; an empty signal gets one silent sample."""

    frames = ("waveform",)
    # Speech peaks far above its standard deviation, and clipping them would distort it.
    parameters: ClassVar = {"clip": Parameter(Positive, (100.0,))}

    @property
    def frame_rate(self) -> float:
        return float(self.sample_rate)

    def version(self) -> str:
        return "1"

    def names(self, feature_set: str) -> list[str]:
        return ["amplitude"]

    def extract(self, signal: Floats) -> dict[str, Floats]:
        samples = signal if len(signal) else np.zeros(1, np.float32)
        return {"waveform": samples[:, None]}
