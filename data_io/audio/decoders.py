"""libsndfile and, for the formats that it lacks, FFmpeg, behind one interface."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO, Protocol

import numpy as np
import soundfile

from eartune.data_io.corpus import Floats

if TYPE_CHECKING:
    import av

_BLOCK_SAMPLES = 2**22
_UNKNOWN_LENGTH = 2**62
# Only formats that hold their own audio: a playlist or concat script would open other files.
_CONTAINERS = "mov,amr,ogg,aac,matroska,asf,nistsphere,wav,w64,aiff,caf,flac,mp3"
_PREROLL_SECONDS = 1
"""Lossy decoders need some audio before a seek's target to settle."""


class UndecodableError(Exception):
    pass


class Decoder(Protocol):
    rate: int
    channels: int
    stated_seconds: float | None

    def seconds(self) -> float: ...

    def blocks(self, first: int, count: int) -> Iterator[Floats]:
        """Up to `count` frames from frame `first`, as arrays of frames by channels."""

    def close(self) -> None: ...


class Sndfile:
    def __init__(self, source: str | BinaryIO) -> None:
        try:
            self._file = soundfile.SoundFile(source)
        except (soundfile.SoundFileError, TypeError) as error:  # TypeError: headerless .raw
            raise UndecodableError(error) from None
        # Unless a header counts an MP3's frames, libsndfile guesses its length and stops there.
        unsure = self._file.format == "MP3" or not 0 < self._file.frames < _UNKNOWN_LENGTH
        if (unsure and self._file.frames) or not self._file.seekable():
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
    def __init__(self, file: BinaryIO) -> None:
        import av

        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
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
        self.stated_seconds: float | None = None  # often only an estimate from the bit rate

    def seconds(self) -> float:
        import av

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
            if (target := first / self.rate - _PREROLL_SECONDS) > 0:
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
