"""What lines and codecs do to speech."""

import io
from typing import NamedTuple

import numpy as np
import soundfile

from eartune.data_io.audio.signals import resample
from eartune.data_io.corpus import Floats

FILTER_ORDER = 4
CODED_PEAK = 0.5


class Codec(NamedTuple):
    """One of libsndfile's encodings, at a rate that it supports."""

    container: str
    encoding: str
    rate: int
    compression: float | None = None


MU_LAW = Codec("WAV", "ULAW", 8_000)
NARROW_CODECS = (MU_LAW, Codec("WAV", "ALAW", 8_000), Codec("WAV", "GSM610", 8_000))
WIDE_CODECS = (Codec("WAV", "IMA_ADPCM", 16_000), Codec("OGG", "OPUS", 16_000, 0.97))


def telephone(signal: Floats, rate: int) -> Floats:
    """The band from 300 to 3400 Hz, in G.711 μ-law at 8 kHz."""
    return transcode(band_pass(signal, rate, 300, 3400), rate, MU_LAW)


def random_channel(signal: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """A narrow line two times in three, and otherwise a wide one, each with a codec of its kind."""
    codecs: tuple[Codec, ...]
    if rng.random() < 2 / 3:
        low = rng.uniform(150, 450)
        high = rng.uniform(3000, 3900)
        codecs = NARROW_CODECS
    else:
        low = rng.uniform(50, 250)
        high = rng.uniform(4500, 7500)
        codecs = WIDE_CODECS
    return transcode(band_pass(signal, rate, low, high), rate, codecs[rng.integers(len(codecs))])


def band_pass(signal: Floats, rate: int, low: float, high: float) -> Floats:
    """Butterworth's filter between two frequencies in Hz."""
    from scipy.signal import butter, sosfilt

    edges = (low, min(high, 0.49 * rate))
    sections = butter(FILTER_ORDER, edges, "bandpass", fs=rate, output="sos")
    return sosfilt(sections, signal).astype(np.float32)


def transcode(signal: Floats, rate: int, codec: Codec) -> Floats:
    """The signal after coding and decoding, at its own rate, length and level."""
    samples = resample(signal, rate, codec.rate)
    if not samples.any():
        return signal
    # As a telephone's gain control would, this keeps the codec from clipping or losing the signal.
    gain = CODED_PEAK / float(np.abs(samples).max())
    coded = io.BytesIO()
    soundfile.write(
        coded,
        samples * gain,
        codec.rate,
        codec.encoding,
        format=codec.container,
        compression_level=codec.compression,
    )
    coded.seek(0)
    decoded, _ = soundfile.read(coded, len(samples), dtype="float32", fill_value=0)
    restored = resample(decoded / gain, codec.rate, rate)[: len(signal)]
    return np.pad(restored, (0, len(signal) - len(restored)))
