"""When each speaker talks, judged only from what has been heard so far.

The tests are those of `activity`, with the noise floor, the loud speech and the leak between the
channels estimated from the past. A frame is decided 50 ms after it has been heard.
"""

from itertools import permutations

import numpy as np
import numpy.typing as npt
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from eartune.data_io.corpus import Floats
from eartune.data_io.overlaps.activity import (
    ABOVE_FLOOR,
    ABOVE_LEAK,
    FLOOR_FRAMES,
    GAP_FRAMES,
    LEAK_FRAMES,
    LEAK_PERCENTILE,
    LOUD_PERCENTILE,
    SPEECH_RANGE,
    VOWEL_FRAMES,
    VOWEL_RANGE,
    Mask,
)
from eartune.data_io.overlaps.cutting import Span
from eartune.data_io.overlaps.levels import FRAME_RATE, SILENCE

Decibels = npt.NDArray[np.int64]

LOOKAHEAD_FRAMES = LEAK_FRAMES // 2
BLOCK_FRAMES = 1000
# Digital silence says nothing of the line's noise, so it counts as a line with this much.
ASSUMED_FLOOR = -60.0
# Until enough of its source has been heard, a leak is taken to be like the one in the other
# direction, within these limits.
ASSUMED_LEAKS = (-25, -15)
ENOUGH_VOWEL_FRAMES = 100
# A stretch is known to be speech at its first vowel, and starts at most this long before that.
ONSET_FRAMES = 15


class RunningPercentile:
    """A percentile of all the values so far, to the nearest dB, in constant memory."""

    LOWEST = int(SILENCE)
    HIGHEST = 40

    def __init__(self, percent: float) -> None:
        self._share = percent / 100
        self._decibels = np.arange(self.LOWEST, self.HIGHEST + 1)
        # This is how many of the values so far are at or below each whole dB.
        self._counts = np.zeros(len(self._decibels), np.int32)

    def feed(self, values: npt.NDArray[np.floating], counted: Mask) -> Decibels:
        """The percentile after each value, of those that are counted. It starts at `LOWEST`."""
        rounded = values[counted].round().clip(self.LOWEST, self.HIGHEST)
        added = rounded[:, None] <= self._decibels
        counts = np.vstack([self._counts, added]).cumsum(axis=0, dtype=np.int32)
        self._counts = counts[-1]
        percentiles = self._decibels[(counts >= self._share * counts[:, -1:]).argmax(axis=1)]
        return percentiles[counted.cumsum()]


class _Channel:
    """What is known so far about one speaker's channel."""

    def __init__(self, origin: float) -> None:
        self.stretches: list[Span] = []
        self.loud = RunningPercentile(LOUD_PERCENTILE)
        self._origin = origin
        self._background = np.full(FLOOR_FRAMES - 1, np.inf, np.float32)
        self._run_start = 0
        self._last_speech = -GAP_FRAMES - 1
        self._vowel_frames = 0

    def floor(self, level: Floats, is_silent: Mask) -> Floats:
        """For each of these further frames, the lowest level of the last few seconds."""
        background = np.concatenate([self._background, np.where(is_silent, ASSUMED_FLOOR, level)])
        self._background = background[len(level) :]
        floors = scipy.ndimage.minimum_filter1d(
            background, FLOOR_FRAMES, origin=(FLOOR_FRAMES - 1) // 2
        )
        return floors[-len(level) :]

    def add_frames(self, first: int, is_speech: Mask, is_vowel: Mask) -> None:
        """Extend the stretches by these further frames, which start with frame number `first`."""
        for position in np.flatnonzero(is_speech).tolist():
            frame = first + position
            if frame - self._last_speech > GAP_FRAMES:
                self._run_start = frame
                self._vowel_frames = 0
            self._last_speech = frame
            end = self._seconds(frame + 1)
            if self._vowel_frames == VOWEL_FRAMES:
                self.stretches[-1] = Span(self.stretches[-1].start, end)
            elif is_vowel[position]:
                self._vowel_frames += 1
                if self._vowel_frames == VOWEL_FRAMES:
                    onset = max(self._run_start, frame + 1 - ONSET_FRAMES)
                    self.stretches.append(Span(self._seconds(onset), end))

    def _seconds(self, frame: int) -> float:
        return self._origin + frame / FRAME_RATE


class LiveActivity:
    """Finds each channel's speech in levels that come in blocks, whatever their sizes.

    A stretch that has been found may still grow at its end, but never changes otherwise.
    """

    def __init__(self, channels: int, origin: float = 0.0) -> None:
        self._channels = [_Channel(origin) for _ in range(channels)]
        self._leaks = {
            pair: RunningPercentile(LEAK_PERCENTILE) for pair in permutations(range(channels), 2)
        }
        self._vowel_counts = np.zeros((channels, 1), np.int64)
        self._decided = 0
        # Nothing is known of the time before the call: it is neither silent nor loud.
        self._context = np.full((channels, LOOKAHEAD_FRAMES), np.nan, np.float32)

    @property
    def stretches(self) -> list[list[Span]]:
        """Each channel's stretches of speech so far."""
        return [channel.stretches for channel in self._channels]

    def feed(self, levels: Floats) -> None:
        """Take the next levels, with a row for each channel."""
        for first in range(0, levels.shape[1], BLOCK_FRAMES):
            self._context = np.hstack([self._context, levels[:, first : first + BLOCK_FRAMES]])
            if self._context.shape[1] >= LEAK_FRAMES:
                self._decide(sliding_window_view(self._context, LEAK_FRAMES, axis=1))
                self._context = self._context[:, -(LEAK_FRAMES - 1) :]

    def keep_latest(self) -> None:
        """Forget all of each channel's stretches but the last, which may still grow."""
        for channel in self._channels:
            del channel.stretches[:-1]

    def _decide(self, surroundings: Floats) -> None:
        """Decide on some frames, each of which has its neighbours' levels on the last axis."""
        levels = surroundings[:, :, LOOKAHEAD_FRAMES]
        lingering = np.nanmax(surroundings, axis=2)
        is_silent = np.nanmin(surroundings, axis=2) < SILENCE + 3
        is_speech = np.empty(levels.shape, bool)
        is_vowel = np.empty(levels.shape, bool)
        for row, (channel, level) in enumerate(zip(self._channels, levels, strict=True)):
            audible = level > channel.floor(level, is_silent[row]) + ABOVE_FLOOR
            loud = channel.loud.feed(level, audible)
            is_speech[row] = audible & (level > loud - SPEECH_RANGE)
            is_vowel[row] = audible & (level > loud - VOWEL_RANGE)
        is_speech &= self._above_leaks(levels, lingering, is_vowel)
        for channel, speech, vowel in zip(self._channels, is_speech, is_vowel, strict=True):
            channel.add_frames(self._decided, speech, vowel)
        self._decided += levels.shape[1]

    def _above_leaks(self, levels: Floats, lingering: Floats, is_vowel: Mask) -> Mask:
        """Whether each channel is louder than what the others leak into it."""
        gains = {
            (source, target): leak.feed(levels[target] - levels[source], is_vowel[source])
            for (source, target), leak in self._leaks.items()
        }
        vowel_counts = self._vowel_counts + np.cumsum(is_vowel, axis=1)
        self._vowel_counts = vowel_counts[:, -1:]
        is_above = np.ones(levels.shape, bool)
        for (source, target), gain in gains.items():
            reverse = gains[target, source]
            # A speaker who has said little may have said it all during an overlap. And while only
            # one has spoken, the two gains are opposites, as the leak passes for a second source.
            is_doubtful = (vowel_counts[source] < ENOUGH_VOWEL_FRAMES) | (
                gain + reverse > -2 * ABOVE_LEAK
            )
            assumed_gain = reverse.clip(*ASSUMED_LEAKS)
            trusted_gain = np.where(is_doubtful & (gain > reverse), assumed_gain, gain)
            leaked = lingering[source] + trusted_gain
            is_above[target] &= levels[target] > leaked + ABOVE_LEAK
        return is_above
