"""Audio files and arrays, as mono float32 signals."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import numpy.typing as npt
import soundfile
import soxr

from eartune.data_io.audio.decoders import Decoder, Ffmpeg, Sndfile, UndecodableError
from eartune.data_io.corpus import Clip, Floats
from eartune.data_io.errors import InputError
from eartune.data_io.limits import MAX_CLIP_SECONDS, MAX_RATE, MIN_RATE

AUDIO_SUFFIXES = frozenset({
    ".3gp", ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mp3",
    ".mp4", ".nist", ".oga", ".ogg", ".opus", ".rf64", ".sph", ".w64", ".wav", ".webm", ".wma",
})  # fmt: skip
END_TOLERANCE = 0.1
"""Seconds by which a segment may overrun its file, since annotated times are rounded."""


class AudioInfo(NamedTuple):
    seconds: float
    rate: int
    channels: int


class AudioError(InputError):
    """Audio that cannot be used. The message is the file's name, then the `reason`."""

    def __init__(self, file: str, reason: str) -> None:
        super().__init__(file, reason)
        self.file, self.reason = file, reason

    def __str__(self) -> str:
        return f"{self.file} {self.reason}"


def is_audio(path: Path) -> bool:
    return path.suffix.casefold() in AUDIO_SUFFIXES


def read_clip(clip: Clip, rate: int | None = None) -> tuple[Floats, int]:
    """The clip's finite samples, at `rate` or else the file's own, and that rate."""
    with _opened(clip.file) as decoder:
        return _read(decoder, clip, rate)


def decode(data: bytes, rate: int | None = None) -> tuple[Floats, int]:
    """Like `read_clip`, for a file's content. Nothing that the content refers to is opened."""
    clip = Clip("the audio")
    with _opened(clip.file, io.BytesIO(data)) as decoder:
        return _read(decoder, clip, rate)


def probe(file: str | Path) -> AudioInfo:
    """What the file holds, from its header where that says so."""
    with _opened(str(file)) as decoder:
        return AudioInfo(decoder.seconds(), decoder.rate, decoder.channels)


def resample(signal: Floats, rate: int, to: int) -> Floats:
    """The signal at another rate, and never shorter than one sample."""
    if rate == to:
        return signal
    resampled = soxr.resample(signal, rate, to)
    return resampled if len(resampled) else signal[:1]


def as_signal(array: npt.ArrayLike) -> Floats:
    """A user's samples as a mono signal. Of two axes, the shorter one is the channels.

    >>> as_signal(np.array([[16384, 0], [-32768, -32768], [0, 0]], np.int16)).tolist()
    [0.25, -1.0, 0.0]
    """
    samples = np.asarray(array)
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError(
            "expected audio as numbers, in one axis or two; "
            f"got {samples.dtype} of shape {samples.shape}"
        )
    if samples.dtype.kind != "f":
        # No PCM has 64 bits: such arrays come from lists of 16-bit values.
        bits = 8 * samples.itemsize if samples.itemsize < 8 else 16
        full_scale = 2.0 ** (bits - 1)
        samples = samples / full_scale - (samples.dtype.kind == "u")
        if np.abs(samples).max() > 1:
            raise InputError("the scale of 64-bit integer audio is unknown; pass floats in -1..1")
    if samples.ndim == 2:
        samples = samples.mean(axis=int(samples.shape[1] <= samples.shape[0]))
    return _finite(samples.astype(np.float32))


@contextmanager
def _opened(name: str, content: BinaryIO | None = None) -> Iterator[Decoder]:
    try:
        with content or Path(name).open("rb") as file:
            if not file.read(1):
                raise AudioError(name, "is empty")
            file.seek(0)
            decoder: Decoder
            try:
                decoder = Sndfile(content or name)
            except UndecodableError:
                file.seek(0)
                decoder = Ffmpeg(file)
            try:
                yield decoder
            finally:
                decoder.close()
    except FileNotFoundError:
        raise AudioError(name, "does not exist") from None
    except (UndecodableError, soundfile.SoundFileError) as error:
        raise AudioError(name, f"cannot be decoded as audio ({error})") from None
    except OSError as error:
        raise AudioError(name, f"cannot be read: {error.strerror}") from None


def _read(decoder: Decoder, clip: Clip, to: int | None) -> tuple[Floats, int]:
    rate, start = decoder.rate, clip.start or 0.0
    too_long = AudioError(
        clip.file, f"is longer than the limit of {MAX_CLIP_SECONDS} s a clip; cut it into segments"
    )
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(clip.file, f"has a rate of {rate} Hz; expected {MIN_RATE} to {MAX_RATE}")
    if clip.channel is not None and not 0 <= clip.channel < decoder.channels:
        have = f"{decoder.channels}, counted from 0"
        raise AudioError(clip.file, f"has no channel {clip.channel}: it has {have}")
    if start < 0 or (clip.end is not None and clip.end <= start):
        raise AudioError(clip.file, f"has no segment from {start:g} to {clip.end} s")
    end = decoder.stated_seconds if clip.end is None else clip.end
    if end is not None and end - start > MAX_CLIP_SECONDS:
        raise too_long

    first, most = round(start * rate), MAX_CLIP_SECONDS * rate
    count = most + 1 if clip.end is None else round(clip.end * rate) - first
    blocks = [
        block.mean(axis=1) if clip.channel is None and block.shape[1] > 1
        else np.ascontiguousarray(block[:, clip.channel or 0])
        for block in decoder.blocks(first, count)
    ]  # fmt: skip
    length = sum(map(len, blocks))
    if length > most:
        raise too_long
    overrun = clip.end is not None and count - length > math.ceil(END_TOLERANCE * rate)
    if overrun or (first and count and not length):
        edge = f"end ({clip.end:g})" if length else f"start ({start:g})"
        raise AudioError(clip.file, f"lasts {decoder.seconds():.2f} s, so {edge} is outside it")
    if not length:
        raise AudioError(clip.file, "holds no samples")
    signal = _finite(np.concatenate(blocks))
    return resample(signal, rate, to or rate), to or rate


def _finite(signal: Floats) -> Floats:
    if np.isfinite(signal).all():
        return signal
    return np.nan_to_num(signal, nan=0.0, posinf=1.0, neginf=-1.0)
