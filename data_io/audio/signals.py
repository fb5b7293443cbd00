"""Audio files and arrays, as mono float32 signals."""

import io
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import numpy.typing as npt
import soundfile
import soxr

from eartune.data_io.audio.decoders import Decoder, UndecodableError, open_decoder
from eartune.data_io.corpus import Clip, Floats
from eartune.data_io.errors import InputError
from eartune.data_io.limits import MAX_CLIP_SECONDS, MAX_RATE, MIN_RATE

_LOSSLESS_SUFFIXES = frozenset({".wav", ".flac"})
_VIDEO_SUFFIXES = frozenset({
    ".3g2", ".asf", ".avi", ".dv", ".f4v", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4",
    ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".rm", ".ts", ".vob", ".wmv",
})  # fmt: skip
AUDIO_SUFFIXES = _LOSSLESS_SUFFIXES | _VIDEO_SUFFIXES | {
    ".3ga", ".3gp", ".3gpp", ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".amr", ".ape", ".au",
    ".awb", ".bwf", ".caf", ".dss", ".eac3", ".m4a", ".m4b", ".mka", ".mp2", ".mp3", ".mpga",
    ".nist", ".oga", ".ogg", ".opus", ".ra", ".rf64", ".shn", ".snd", ".sph", ".spx", ".tta",
    ".voc", ".w64", ".wave", ".weba", ".webm", ".wma", ".wv", ".wv1", ".wv2",
}  # fmt: skip
END_TOLERANCE = 0.1
"""Seconds by which a segment may overrun its file, since annotated times are rounded."""
_CANCELLED = 0.1
"""Channels cancel if their mean has under this share of the power that it could have."""
_POLARITY_FRAMES = 20_000
"""This many frames, spread over a clip, are enough to compare its channels."""
_LOUDEST_FLOAT = 4.0
"""Filters and lossy codecs overshoot the full scale of 1, but never by 12 dB."""


class AudioInfo(NamedTuple):
    seconds: float
    rate: int
    channels: int


class AudioError(InputError):
    """Audio that cannot be used. The message is the file's name, then the `reason`."""

    def __init__(self, file: str, reason: str) -> None:
        super().__init__(file, reason)
        self.file = file
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.file} {self.reason}"


def is_audio(path: Path) -> bool:
    """Whether the file's suffix is that of an audio or video format."""
    return path.suffix.casefold() in AUDIO_SUFFIXES


def is_video(path: Path) -> bool:
    return path.suffix.casefold() in _VIDEO_SUFFIXES


def format_rank(path: Path) -> int:
    """Orders the copies of one recording: WAV and FLAC come first, and video comes last."""
    if path.suffix.casefold() in _LOSSLESS_SUFFIXES:
        return 0
    return 2 if is_video(path) else 1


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

    Floats must run from -1 to 1, and integers over the range of their type. An array that is
    plainly on another scale raises InputError.

    >>> as_signal(np.array([[16384, 0], [-32768, -32768], [0, 0]], np.int16)).tolist()
    [0.25, -1.0, 0.0]
    """
    samples = np.asarray(array)
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError(
            "expected audio as numbers, in one axis or two; "
            f"got {samples.dtype} of shape {samples.shape}"
        )
    samples = _to_unit_scale(samples)
    if samples.ndim == 2:
        has_channels_first = samples.shape[0] < samples.shape[1]
        samples = mix_down(samples.T if has_channels_first else samples)
    return _finite(samples.astype(np.float32))


def mix_down(frames: npt.NDArray[np.floating]) -> Floats:
    """The mean of the channels, which are the columns.

    A miswired cable or an editor can invert one channel, and the plain mean is then silence. Where
    that is so, the channels that oppose the loudest one are inverted first.

    >>> mix_down(np.array([[0.5, -0.5], [-0.25, 0.25]])).tolist()
    [0.5, -0.25]
    """
    excerpt = frames[:: max(len(frames) // _POLARITY_FRAMES, 1)]
    excerpt = excerpt[np.isfinite(excerpt).all(axis=1)]
    if min(excerpt.shape) > 1:
        covariance = np.cov(excerpt, rowvar=False)
        loudest = covariance.diagonal().argmax()
        signs = np.where(covariance[loudest] < 0, -1, 1).astype(frames.dtype)
        if covariance.sum() < _CANCELLED * (signs @ covariance @ signs):
            frames = frames * signs
    return frames.mean(axis=1).astype(np.float32, copy=False)


def _to_unit_scale(samples: npt.NDArray[Any]) -> npt.NDArray[np.floating]:
    """The samples on the scale from -1 to 1, unless their values contradict their type."""
    finite = samples[np.isfinite(samples)]
    peak = max(float(finite.max(initial=0)), -float(finite.min(initial=0)))
    if samples.dtype.kind == "f":
        is_plausible = peak <= _LOUDEST_FLOAT
    elif samples.itemsize == 8:
        is_plausible = peak <= 2**15
    elif samples.itemsize == 4:
        # Real 32-bit audio that is this quiet comes from shorter samples, padded with zero bits.
        is_plausible = peak > 2**23 or not (samples % 256).any()
    else:
        is_plausible = True
    if not is_plausible:
        raise InputError(
            f"the scale of this {samples.dtype} audio is unknown: its largest sample is {peak:g}. "
            "Pass floats from -1 to 1 (divide 16-bit values by 32768), or an int16 array"
        )
    if samples.dtype.kind == "f":
        return samples
    # No PCM has 64 bits: such arrays come from lists of 16-bit values.
    bits = 16 if samples.itemsize == 8 else 8 * samples.itemsize
    scaled = samples / 2.0 ** (bits - 1)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


@contextmanager
def _opened(name: str, content: BinaryIO | None = None) -> Iterator[Decoder]:
    try:
        with content or Path(name).open("rb") as file:
            if not file.read(1):
                raise AudioError(name, "is empty")
            with closing(open_decoder(file, None if content else name)) as decoder:
                yield decoder
    except FileNotFoundError:
        raise AudioError(name, "does not exist") from None
    except (UndecodableError, soundfile.SoundFileError) as error:
        raise AudioError(name, f"cannot be decoded as audio ({error})") from None
    except OSError as error:
        raise AudioError(name, f"cannot be read: {error.strerror}") from None


def _read(decoder: Decoder, clip: Clip, to: int | None) -> tuple[Floats, int]:
    _check_clip(decoder, clip)
    rate = decoder.rate
    start = clip.start or 0.0
    first = round(start * rate)
    longest = MAX_CLIP_SECONDS * rate
    count = longest + 1 if clip.end is None else round(clip.end * rate) - first
    channel = 0 if decoder.channels == 1 else clip.channel
    blocks = [
        block if channel is None else np.ascontiguousarray(block[:, channel])
        for block in decoder.blocks(first, count)
    ]

    length = sum(map(len, blocks))
    if length > longest:
        raise _too_long(clip)
    ends_outside = clip.end is not None and count - length > math.ceil(END_TOLERANCE * rate)
    starts_outside = first > 0 and count > 0 and length == 0
    if ends_outside or starts_outside:
        edge = f"end ({clip.end:g})" if length else f"start ({start:g})"
        raise AudioError(clip.file, f"lasts {decoder.seconds():.2f} s, so {edge} is outside it")
    if not length:
        raise AudioError(clip.file, "holds no samples")

    samples = np.concatenate(blocks)
    del blocks
    signal = _finite(mix_down(samples) if channel is None else samples)
    return resample(signal, rate, to or rate), to or rate


def _check_clip(decoder: Decoder, clip: Clip) -> None:
    """Raise for what can be known to be wrong before any decoding."""
    start = clip.start or 0.0
    if not MIN_RATE <= decoder.rate <= MAX_RATE:
        expected = f"expected {MIN_RATE} to {MAX_RATE}"
        raise AudioError(clip.file, f"has a rate of {decoder.rate} Hz; {expected}")
    if clip.channel is not None and not 0 <= clip.channel < decoder.channels:
        channels = f"{decoder.channels}, counted from 0"
        raise AudioError(clip.file, f"has no channel {clip.channel}: it has {channels}")
    if start < 0 or (clip.end is not None and clip.end <= start):
        raise AudioError(clip.file, f"has no segment from {start:g} to {clip.end} s")
    end = decoder.stated_seconds if clip.end is None else clip.end
    if end is not None and end - start > MAX_CLIP_SECONDS:
        raise _too_long(clip)


def _too_long(clip: Clip) -> AudioError:
    limit = f"the limit of {MAX_CLIP_SECONDS} s a clip"
    return AudioError(clip.file, f"is longer than {limit}; cut it into segments")


def _finite(signal: Floats) -> Floats:
    if np.isfinite(signal).all():
        return signal
    return np.nan_to_num(signal, nan=0.0, posinf=1.0, neginf=-1.0)
