"""Answers for audio that is still being recorded."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import numpy.typing as npt
import pandas as pd
import soundfile

from eartune.data_io.audio.signals import as_signal
from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.data_io.overlaps.live import HeardOverlap, OverlapFinder
from eartune.data_io.overlaps.recordings import LOWEST_RATE
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns, may_abstain
from eartune.search.deployment.answers import answer_table, plain_rows
from eartune.search.deployment.arguments import checked_rate
from eartune.search.deployment.calls import overlap_options
from eartune.search.deployment.inference import infer_audio, infer_clips
from eartune.search.deployment.scoring import Answer, Scorer
from eartune.search.deployment.windows import LONGEST_DELAY, Window, WindowFinder, window_and_hop
from eartune.search.messages.progress import say

PIPE_BLOCK_SECONDS = 0.02
MOST_CHANNELS = 32
# Sound that is the same on both channels for this long is a mono mix, and not a beep.
SAME_SOUND_SECONDS = 5


class Stream(ABC):
    """Answers for live audio, as `Model.stream` returns it.

    An answer is a dictionary with the columns that the whole recording would get, and with None
    for an empty cell. Its times are seconds since the first sample.
    """

    def __init__(self, classifier: Classifier, rate: int) -> None:
        self._classifier = classifier
        self._rate = checked_rate(rate)
        self._is_finished = False
        Scorer(classifier).warm_up()

    def feed(self, samples: npt.ArrayLike) -> list[Answer]:
        """Take the next samples, and return the answers that are now ready.

        The samples are floats from -1 to 1 or 16-bit integers. Several channels must be the
        columns of the array, as sound cards deliver them.
        """
        if self._is_finished:
            raise InputError("this stream has finished: open another")
        if isinstance(samples, bytes | bytearray):
            raise InputError("a stream takes arrays: for 16-bit bytes, use np.frombuffer(b, '<i2')")
        block = np.asarray(samples)
        if not block.size:
            return []
        # A block may be too short for its shape to tell channels from time.
        channels = block.T if block.ndim == 2 else [block]
        if len(channels) > MOST_CHANNELS:
            raise InputError(
                f"a block of shape {block.shape} has its samples in the columns: "
                "pass its transpose, with a column for each channel"
            )
        return self._feed(np.array([as_signal(channel) for channel in channels]))

    def finish(self) -> list[Answer]:
        """End the audio, and return the remaining answers."""
        if self._is_finished:
            return []
        self._is_finished = True
        return self._finish()

    @abstractmethod
    def _feed(self, channels: Floats) -> list[Answer]:
        """The answers that these samples make ready. They have a row for each channel."""

    @abstractmethod
    def _finish(self) -> list[Answer]: ...


class _TimelineStream(Stream):
    """An answer for each window of speech."""

    def __init__(self, classifier: Classifier, rate: int, *, window: float, hop: float) -> None:
        super().__init__(classifier, rate)
        self._window = window
        self._finder = WindowFinder(
            self._rate, length=window, hop=hop, follow_speech=may_abstain(classifier)
        )
        self._recent = np.empty(0, np.float32)
        self._dropped = 0

    def _feed(self, channels: Floats) -> list[Answer]:
        signal = channels.mean(axis=0)
        self._recent = np.concatenate([self._recent, signal])
        answers = self._answer(self._finder.feed(signal))

        needed = math.ceil((self._window + LONGEST_DELAY) * self._rate)
        self._dropped += max(len(self._recent) - needed, 0)
        self._recent = self._recent[-needed:]
        return answers

    def _finish(self) -> list[Answer]:
        return self._answer(self._finder.finish())

    def _answer(self, windows: Sequence[Window]) -> list[Answer]:
        if not windows:
            return []
        clips = [
            (self._recent[self._position(start) : self._position(end)], self._rate)
            for start, end in windows
        ]
        inference = infer_clips(self._classifier, clips, self._window)
        places = pd.DataFrame(windows, columns=["start", "end"])
        return plain_rows(answer_table(self._classifier, inference, places))

    def _position(self, seconds: float) -> int:
        return round(seconds * self._rate) - self._dropped


class _CallStream(Stream):
    """An answer for each overlap. It comes before the overlap's `end` is known, which is None."""

    def __init__(self, classifier: Classifier, rate: int) -> None:
        if checked_rate(rate) < LOWEST_RATE:
            raise InputError(f"a call needs a rate of {LOWEST_RATE} Hz or more; got {rate}")
        super().__init__(classifier, rate)
        self._finder = OverlapFinder(self._rate, overlap_options(classifier))
        self._same_samples = 0

    def _feed(self, channels: Floats) -> list[Answer]:
        if len(channels) != 2:
            raise InputError(
                f"a call needs two channels, one for each speaker, but this has {len(channels)}: "
                "send stereo audio, with a column for each channel"
            )
        self._watch_for_mono(*channels)
        return self._answer(self._finder.feed(channels))

    def _finish(self) -> list[Answer]:
        return self._answer(self._finder.finish())

    def _watch_for_mono(self, left: Floats, right: Floats) -> None:
        """Warn once if a mono mix comes as stereo, where it would pass for a polite call."""
        limit = SAME_SOUND_SECONDS * self._rate
        if self._same_samples >= limit:
            return
        if not np.array_equal(left, right):
            self._same_samples = 0
            return
        self._same_samples += int(np.count_nonzero(left))
        if self._same_samples >= limit:
            say("Warning: both channels hold the same sound, but each speaker needs their own.")

    def _answer(self, overlaps: Sequence[HeardOverlap]) -> list[Answer]:
        if not overlaps:
            return []
        examples = [[(clip, self._rate) for clip in overlap.clips] for overlap in overlaps]
        longest = max(sum(map(len, overlap.clips)) for overlap in overlaps) / self._rate
        inference = infer_audio(self._classifier, examples, longest)
        places = pd.DataFrame(
            [(overlap.start, None, overlap.overlapper, overlap.overlappee) for overlap in overlaps],
            columns=["start", "end", "overlapper", "overlappee"],
        )
        return plain_rows(answer_table(self._classifier, inference, places))


def open_stream(
    classifier: Classifier, rate: int, *, window: float | None, hop: float | None
) -> Stream:
    """The work of `Model.stream`."""
    _check_model(classifier, window, hop)
    if classifier.frontend.sides > 1:
        return _CallStream(classifier, rate)
    window, hop = window_and_hop(classifier, window, hop)
    return _TimelineStream(classifier, rate, window=window, hop=hop)


def _check_model(classifier: Classifier, window: float | None, hop: float | None) -> None:
    """Raise an error unless the model can take live audio with these options."""
    if classifier.frontend.sides == 1 or window is not None or hop is not None:
        window_and_hop(classifier, window, hop)
        return
    columns = Columns.of(classifier)
    if columns.names != columns.audio:
        raise InputError(f"a live call has only audio, but this model needs {columns.listed()}")
    if overlap_options(classifier).first is None:
        raise InputError(
            "this model judges whole overlaps, so it cannot answer while one is going on: "
            "for live calls, train it with a key such as `first: 0.5` in its corpus"
        )


def answer_pipe(
    classifier: Classifier,
    descriptor: int,
    raw_rate: int | None,
    *,
    window: float | None,
    hop: float | None,
) -> Iterator[Answer]:
    """The answers for the WAV audio on a pipe, or for raw 16-bit audio at `raw_rate`."""
    # Opening the pipe waits for its first bytes, so a wrong option is refused before that.
    _check_model(classifier, window, hop)
    with _open_pipe(descriptor, raw_rate, raw_channels=classifier.frontend.sides) as pipe:
        stream = open_stream(classifier, pipe.samplerate, window=window, hop=hop)
        block_size = round(PIPE_BLOCK_SECONDS * pipe.samplerate)
        block = pipe.read(block_size, dtype="float32")
        if not len(block):
            raise InputError(
                "standard input holds no samples, or has a WAV header that says so: "
                "send raw 16-bit samples instead, and give their --rate"
            )
        while len(block):
            yield from stream.feed(block)
            block = pipe.read(block_size, dtype="float32")
        yield from stream.finish()


def _open_pipe(descriptor: int, raw_rate: int | None, raw_channels: int) -> soundfile.SoundFile:
    raw = {}
    if raw_rate is not None:
        rate = checked_rate(raw_rate)
        raw = {"format": "RAW", "subtype": "PCM_16", "channels": raw_channels, "samplerate": rate}
    try:
        pipe = soundfile.SoundFile(descriptor, closefd=False, **raw)
    except soundfile.SoundFileError:
        raise InputError(
            "standard input is not WAV audio: for raw 16-bit samples, give their --rate"
        ) from None
    # libsndfile garbles MP3 that is read in small blocks.
    if pipe.format == "MP3":
        pipe.close()
        raise InputError("standard input is MP3, and should be WAV: give the file's name instead")
    return pipe
