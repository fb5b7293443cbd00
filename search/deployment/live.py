"""Answers for audio that is still being recorded."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import numpy.typing as npt
import pandas as pd
import soundfile

from eartune.data_io.audio.signals import as_signal
from eartune.data_io.errors import InputError
from eartune.models.classifier import Classifier
from eartune.models.signature import may_abstain
from eartune.search.deployment.answers import answer_table, plain_rows
from eartune.search.deployment.arguments import checked_rate
from eartune.search.deployment.inference import infer_clips
from eartune.search.deployment.scoring import Answer, Scorer
from eartune.search.deployment.windows import LONGEST_DELAY, Window, WindowFinder, window_and_hop

PIPE_BLOCK_SECONDS = 0.1


class Stream:
    """A timeline of live audio, as `Model.stream` returns it.

    An answer is a dictionary with the columns of a timeline, and with None for an empty cell.
    Its `start` and `end` are seconds since the first sample.
    """

    def __init__(
        self, classifier: Classifier, rate: int, *, window: float | None, hop: float | None
    ) -> None:
        self._classifier = classifier
        self._rate = checked_rate(rate)
        self._window, hop = window_and_hop(classifier, window, hop)
        self._finder = WindowFinder(
            self._rate, length=self._window, hop=hop, follow_speech=may_abstain(classifier)
        )
        self._recent = np.empty(0, np.float32)
        self._dropped = 0
        self._is_finished = False
        Scorer(classifier).warm_up()

    def feed(self, samples: npt.ArrayLike) -> list[Answer]:
        """Take the next samples, and return the answers that are now ready.

        The samples are floats from -1 to 1 or 16-bit integers. Several channels must be the
        columns of the array, as sound cards deliver them.
        """
        if self._is_finished:
            raise InputError("this stream has finished: open another")
        block = np.asarray(samples)
        if not block.size:
            return []
        # Channels are averaged here, since a block may be too short to tell them from time.
        channels = block.T if block.ndim == 2 else [block]
        signal = np.mean([as_signal(channel) for channel in channels], axis=0)
        self._recent = np.concatenate([self._recent, signal])
        answers = self._answer(self._finder.feed(signal))

        needed = math.ceil((self._window + LONGEST_DELAY) * self._rate)
        self._dropped += max(len(self._recent) - needed, 0)
        self._recent = self._recent[-needed:]
        return answers

    def finish(self) -> list[Answer]:
        """End the audio, and return the remaining answers."""
        if self._is_finished:
            return []
        self._is_finished = True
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


def answer_pipe(
    classifier: Classifier,
    descriptor: int,
    raw_rate: int | None,
    *,
    window: float | None,
    hop: float | None,
) -> Iterator[Answer]:
    """The answers for the WAV audio on a pipe, or for raw 16-bit mono audio at `raw_rate`."""
    window_and_hop(classifier, window, hop)
    with _open_pipe(descriptor, raw_rate) as pipe:
        stream = Stream(classifier, pipe.samplerate, window=window, hop=hop)
        block_size = round(PIPE_BLOCK_SECONDS * pipe.samplerate)
        block = pipe.read(block_size, dtype="float32")
        if not len(block):
            raise InputError(
                "standard input holds no samples, or has a WAV header that says so: "
                "send raw 16-bit mono samples instead, and give their --rate"
            )
        while len(block):
            yield from stream.feed(block)
            block = pipe.read(block_size, dtype="float32")
        yield from stream.finish()


def _open_pipe(descriptor: int, raw_rate: int | None) -> soundfile.SoundFile:
    raw = {}
    if raw_rate is not None:
        rate = checked_rate(raw_rate)
        raw = {"format": "RAW", "subtype": "PCM_16", "channels": 1, "samplerate": rate}
    try:
        return soundfile.SoundFile(descriptor, closefd=False, **raw)
    except soundfile.SoundFileError:
        raise InputError(
            "standard input is not WAV audio: for raw 16-bit mono samples, give their --rate"
        ) from None
