"""Where the windows of a timeline lie: over a whole recording, or over its speech alone."""

import math
from numbers import Real

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.speech import speech_stretches
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.validation import LONGEST_CLIP_SECONDS

Window = tuple[float, float]
"""A start and an end, in seconds."""

DEFAULT_WINDOW = 3.0
SHORTEST_WINDOW = 0.1
SHORTEST_HOP = 0.01

SHORTEST_PAUSE = 0.5
# A stretch keeps this much of the pause on each side, as the clips of a corpus do.
MARGIN = 0.1
# The detector needs this much audio before and after a moment to decide on it.
CONTEXT_BEFORE = 7
CONTEXT_AFTER = 1.5
# Live audio may come in tiny blocks, and running the detector for each would waste time.
LEAST_STEP = 0.25
LONGEST_DELAY = CONTEXT_AFTER + LEAST_STEP + SHORTEST_PAUSE + MARGIN
"""A window is known at most this long after its end."""


def windows(start: float, end: float, *, length: float, hop: float, skip: int = 0) -> list[Window]:
    """Whole windows; the last is moved back to cover the tail. A short stretch is one window.

    The first `skip` windows are left out.

    >>> windows(0, 7, length=3, hop=3)
    [(0, 3), (3, 6), (4, 7)]
    """
    count = max(_whole_windows(end - start, length, hop), 1)
    starts = [start + number * hop for number in range(skip, count)]
    tail = end - (start + (count - 1) * hop + length)
    if hop <= length and tail > 1e-3:
        starts.append(end - length)
    return [(round(first, 6), round(min(first + length, end), 6)) for first in starts]


def _whole_windows(seconds: float, length: float, hop: float) -> int:
    return max(math.floor((seconds - length) / hop + 1e-9) + 1, 0)


def window_and_hop(
    classifier: Classifier, window: float | None, hop: float | None
) -> tuple[float, float]:
    """The two lengths with their defaults, after checking that the model can have a timeline."""
    if classifier.frontend.sides > 1:
        raise InputError(
            "a model of overlaps finds its own stretches, so it has no timeline: "
            "leave out --timeline, --window and --hop"
        )
    columns = Columns.of(classifier)
    if not columns.is_audio_alone:
        raise InputError(f"a timeline has only audio, but this model needs {columns.listed()}")
    window = DEFAULT_WINDOW if window is None else window
    hop = window if hop is None else hop
    for name, value, least in (("window", window, SHORTEST_WINDOW), ("hop", hop, SHORTEST_HOP)):
        if not isinstance(value, Real) or not least <= value <= LONGEST_CLIP_SECONDS:
            raise InputError(f"{name} should be {least} to {LONGEST_CLIP_SECONDS} s, not {value!r}")
    return window, hop


class WindowFinder:
    """Finds the windows of a recording that comes in blocks, each as soon as it is certain.

    The windows do not depend on the sizes of the blocks, and memory does not grow with time.
    Unless it is to `follow_speech`, the whole recording is one stretch.
    """

    def __init__(self, rate: int, *, length: float, hop: float, follow_speech: bool) -> None:
        self._rate = rate
        self._length = length
        self._hop = hop
        self._follow_speech = follow_speech
        self._buffer = np.empty(0, np.float32)
        # These positions count samples from the start of the recording.
        self._buffer_start = 0
        self._decided = 0
        self._stretch: tuple[int, int] | None = None
        """The latest stretch of speech, while it may still grow."""
        self._reported = 0
        """How many of that stretch's windows have been returned."""

    def feed(self, samples: Floats) -> list[Window]:
        """The windows that these further samples make certain."""
        self._buffer = np.concatenate([self._buffer, samples])
        certain = self._received
        if self._follow_speech:
            certain -= round(CONTEXT_AFTER * self._rate)
        if certain - self._decided < LEAST_STEP * self._rate:
            return []
        found = self._decide_until(certain)
        if self._stretch and self._is_pause(self._stretch[1], certain):
            return found + self._end_stretch()
        return found + self._new_whole_windows()

    def finish(self) -> list[Window]:
        """The remaining windows, now that the recording has ended."""
        if self._received == 0:
            return []
        return self._decide_until(self._received) + self._end_stretch()

    @property
    def _received(self) -> int:
        return self._buffer_start + len(self._buffer)

    def _decide_until(self, position: int) -> list[Window]:
        found = []
        for start, stop in self._speech_between(self._decided, position):
            if self._stretch and self._is_pause(self._stretch[1], start):
                found += self._end_stretch()
            self._stretch = (self._stretch[0] if self._stretch else start, stop)
        self._decided = position
        # The buffer starts on a whole second, so that the detector's frames never shift.
        buffer_start = max(position // self._rate - CONTEXT_BEFORE, 0) * self._rate
        self._buffer = self._buffer[buffer_start - self._buffer_start :]
        self._buffer_start = buffer_start
        return found

    def _speech_between(self, first: int, last: int) -> list[tuple[int, int]]:
        if not self._follow_speech:
            return [(first, last)]
        runs = [
            (max(self._buffer_start + run.start, first), min(self._buffer_start + run.stop, last))
            for run in speech_stretches(self._buffer, self._rate, shortest_pause=0)
        ]
        return [(start, stop) for start, stop in runs if start < stop]

    def _is_pause(self, start: int, stop: int) -> bool:
        return stop - start >= SHORTEST_PAUSE * self._rate

    def _new_whole_windows(self) -> list[Window]:
        """The stretch's windows that will stay as they are, however it goes on."""
        if self._stretch is None:
            return []
        start, end = self._with_margins(self._stretch)
        count = _whole_windows(end - start, self._length, self._hop)
        found = self._unreported(start, end)[: count - self._reported]
        self._reported = count
        return found

    def _end_stretch(self) -> list[Window]:
        if self._stretch is None:
            return []
        found = self._unreported(*self._with_margins(self._stretch))
        self._stretch = None
        self._reported = 0
        return found

    def _unreported(self, start: float, end: float) -> list[Window]:
        return windows(start, end, length=self._length, hop=self._hop, skip=self._reported)

    def _with_margins(self, stretch: tuple[int, int]) -> Window:
        start, stop = stretch
        return (
            max(start / self._rate - MARGIN, 0.0),
            min(stop / self._rate + MARGIN, self._received / self._rate),
        )
