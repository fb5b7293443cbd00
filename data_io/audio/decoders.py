"""libsndfile and, for the formats that it lacks, FFmpeg, behind one interface."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, BinaryIO, Protocol

import numpy as np
import soundfile

from eartune.data_io.audio.headers import is_chained_ogg, is_shortened_mu_law, understates_length
from eartune.data_io.corpus import Floats

if TYPE_CHECKING:
    import av

_BLOCK_SAMPLES = 2**22
_UNKNOWN_LENGTH = 2**62
# Only formats that hold their own audio: a playlist or concat script would open other files.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dv,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,rm,shn,tta,voc,w64,wav,wv"
)
_PREROLL_SECONDS = 1
"""Lossy decoders need some audio before a seek's target to settle."""


class UndecodableError(Exception):
    """A decoder cannot read this content. The message says why."""


class Decoder(Protocol):
    """An open audio file."""

    rate: int
    channels: int
    stated_seconds: float | None
    """The length that the header gives, where it can be trusted."""

    def seconds(self) -> float: ...

    def blocks(self, first: int, count: int) -> Iterator[Floats]:
        """Up to `count` frames from frame `first`, as arrays of frames by channels."""

    def close(self) -> None: ...


def open_decoder(file: BinaryIO, path: str | None) -> Decoder:
    """The decoder that reads the whole of this file. libsndfile is quicker when given a `path`."""
    if understates_length(file):
        return Ffmpeg(file, ignore_length=True)
    if is_chained_ogg(file):
        return Ffmpeg(file, has_timestamps=False)
    if is_shortened_mu_law(file):
        raise UndecodableError(
            "it is μ-law SPHERE compressed with Shorten; "
            "convert it with `sph2pipe -p -f wav IN.sph OUT.wav`"
        )
    file.seek(0)
    try:
        return Sndfile(path or file)
    except UndecodableError:
        return Ffmpeg(file)


class Sndfile:
    def __init__(self, source: str | BinaryIO) -> None:
        try:
            self._file = soundfile.SoundFile(source)
        except (soundfile.SoundFileError, TypeError) as error:  # TypeError: headerless .raw
            raise UndecodableError(error) from None
        # Unless a header counts an MP3's frames, libsndfile guesses its length and stops there.
        has_length = self._file.format != "MP3" and self._file.frames < _UNKNOWN_LENGTH
        if not has_length or not self._file.seekable():
            self._file.close()
            raise UndecodableError
        self.rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        self.stated_seconds: float | None = self.seconds()

    def seconds(self) -> float:
        return self._file.frames / self.rate

    def blocks(self, first: int, count: int) -> Iterator[Floats]:
        count = min(count, self._file.frames - first)
        if count > 0 and first:
            self._file.seek(first)
        while count > 0:
            size = min(count, _BLOCK_SAMPLES // self.channels)
            yield self._file.read(size, dtype="float32", always_2d=True)
            count -= size

    def close(self) -> None:
        self._file.close()


class Ffmpeg:
    def __init__(
        self, file: BinaryIO, *, ignore_length: bool = False, has_timestamps: bool = True
    ) -> None:
        import av

        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
        if ignore_length:
            options["ignore_length"] = "1"
        file.seek(0)
        self._file = file
        try:
            self._container = av.open(file, "r", options=options)
        except (av.FFmpegError, OSError, ValueError):
            raise UndecodableError("unknown format, or damaged") from None
        streams = self._container.streams.audio
        if not streams or streams[0].codec_context is None or not streams[0].codec_context.rate:
            self._container.close()
            raise UndecodableError("it has no audio stream")
        self._stream = streams[0]
        self._codec = self._stream.codec_context
        self._codec.thread_count = 1
        self._tick = self._stream.time_base or 1
        self._origin = self._stream.start_time or 0
        self.rate: int = self._codec.rate
        self.channels: int = self._codec.channels
        self.stated_seconds: float | None = None  # FFmpeg often estimates it from the bit rate.
        # Without timestamps there is no seeking, so such a file is decoded from its start.
        self._has_timestamps = has_timestamps and self._codec.name != "shorten"

    def seconds(self) -> float:
        import av

        if not self._has_timestamps:
            with closing(Ffmpeg(self._file, has_timestamps=False)) as rewound:
                return sum(map(len, rewound.blocks(0, _UNKNOWN_LENGTH))) / self.rate
        try:
            self._container.seek(self._origin, stream=self._stream)
            ends = (
                packet.pts + (packet.duration or 0)
                for packet in self._container.demux(self._stream)
                if packet.pts is not None
            )
            return float((max(ends, default=self._origin) - self._origin) * self._tick)
        except av.FFmpegError as error:
            raise UndecodableError(error.strerror) from None

    def blocks(self, first: int, count: int) -> Iterator[Floats]:
        import av

        to_floats = av.AudioResampler("flt", self._codec.layout, self.rate)
        position: int | None = 0
        try:
            target = first / self.rate - _PREROLL_SECONDS
            if target > 0 and self._has_timestamps:
                self._container.seek(self._origin + int(target / self._tick), stream=self._stream)
                position = None
            for frame in self._frames():
                if position is None:
                    position = round(((frame.pts or 0) - self._origin) * self._tick * self.rate)
                for converted in to_floats.resample(frame):
                    block = np.asarray(converted.to_ndarray(), np.float32)
                    block = block.reshape(-1, self.channels)
                    if position + len(block) > first:
                        yield block[max(first - position, 0) : first + count - position]
                    position += len(block)
                    if position >= first + count:
                        return
        except (av.FFmpegError, ValueError) as error:
            raise UndecodableError(getattr(error, "strerror", error)) from None

    def close(self) -> None:
        self._container.close()

    def _frames(self) -> Iterator["av.AudioFrame"]:
        import av

        for packet in self._container.demux(self._stream):
            try:
                yield from self._codec.decode(packet)
            except av.InvalidDataError:
                # Tags and padding among an MP3's frames are usual, and players pass over them.
                if self._container.format.name != "mp3":
                    raise
