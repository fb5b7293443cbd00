"""Background noise: generated, or cut from the user's recordings."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from eartune.data_io.audio.signals import AudioError, is_audio, probe, read_clip
from eartune.data_io.corpus import Clip, Floats
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.features.levels import amplitude, root_mean_square
from eartune.features.speech import speech_span

OCTAVES = 62.5 * 2.0 ** np.arange(8)


def add_noise(signal: Floats, noise: Floats, rate: int, *, snr: float) -> Floats:
    """The signal with noise `snr` dB below its speech, so that pauses do not weaken the noise."""
    if not noise.any():
        return signal
    span = speech_span(signal, rate)
    speech = signal if span is None else signal[span.start : span.stop]
    return signal + noise * (root_mean_square(speech) / root_mean_square(noise) / amplitude(snr))


def white_noise(samples: int, rng: np.random.Generator) -> Floats:
    return rng.standard_normal(samples, np.float32)


def coloured_noise(samples: int, rate: int, rng: np.random.Generator) -> Floats:
    """Noise with a random, uneven spectrum between rumble and hiss, whose level drifts."""
    slope = rng.uniform(-5, 1.5)  # In dB an octave.
    octave_levels = slope * np.arange(len(OCTAVES)) + rng.normal(0, 3, len(OCTAVES))
    # A power of two keeps the transform fast, whatever the clip's length.
    size = 1 << samples.bit_length()
    hertz = np.fft.rfftfreq(size, 1 / rate).clip(min=1)
    gains = 10 ** (np.interp(np.log(hertz), np.log(OCTAVES), octave_levels) / 20)
    noise = np.fft.irfft(np.fft.rfft(white_noise(size, rng)) * gains)[:samples]
    second_levels = rng.normal(0, rng.uniform(0, 2), samples // rate + 2)
    drift = np.interp(np.arange(samples) / rate, np.arange(len(second_levels)), second_levels)
    return (noise * 10 ** (drift / 20)).astype(np.float32)


class NoiseRecording(NamedTuple):
    digest: str
    file: str
    seconds: float


@dataclass(frozen=True)
class NoiseFolder:
    """The user's recordings of noise. Their content identifies them, not their names or place."""

    digest: str
    recordings: tuple[NoiseRecording, ...] = field(compare=False, repr=False)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The audio files in and under `folder`; an error if there is none, or one is damaged."""
        paths = [
            path
            for path in sorted(folder.absolute().rglob("[!.]*"))
            if is_audio(path) and path.is_file()
        ]
        if not paths:
            raise InputError(f"expected a folder with recordings of noise, but {folder} has none")
        recordings = []
        problems: list[Problem] = []
        for path in paths:
            try:
                recordings.append(_recording(path))
            except AudioError as error:
                problems.append((None, str(error)))
        raise_problems(folder, problems)
        recordings.sort()
        digests = "".join(recording.digest for recording in recordings)
        return cls(hashlib.sha256(digests.encode()).hexdigest()[:16], tuple(recordings))

    def excerpt(self, samples: int, rate: int, rng: np.random.Generator) -> Floats:
        """A random part of a random recording, repeated if the recording is too short."""
        recording = self.recordings[rng.integers(len(self.recordings))]
        seconds = min(max(samples / rate, 0.1), recording.seconds)
        start = rng.uniform(0, recording.seconds - seconds)
        noise, _ = read_clip(Clip(recording.file, start, start + seconds), rate)
        return np.resize(noise, samples)


def _recording(path: Path) -> NoiseRecording:
    seconds = probe(path).seconds
    if not seconds:
        raise AudioError(str(path), "holds no samples")
    with path.open("rb") as file:
        return NoiseRecording(hashlib.file_digest(file, "sha256").hexdigest(), str(path), seconds)
