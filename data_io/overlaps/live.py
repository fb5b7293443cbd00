"""Finding and cutting the overlaps of a call that is still going on."""

import math
from typing import NamedTuple

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.overlaps.cutting import Span, bridge, cut
from eartune.data_io.overlaps.examples import Overlap
from eartune.data_io.overlaps.finding import LONGEST_PAUSE, overlaps_in
from eartune.data_io.overlaps.levels import LevelMeter
from eartune.data_io.overlaps.live_activity import LiveActivity
from eartune.data_io.overlaps.options import OverlapOptions
from eartune.data_io.overlaps.recordings import STEREO_SPEAKERS, Track

# An overlap is found at most half a second after its start, so this leaves room to spare.
KEPT_SECONDS = 1.0


class HeardOverlap(NamedTuple):
    """The first moments of an overlap, whose end may still be to come."""

    start: float
    overlapper: str
    overlappee: str
    clips: list[Floats]
    """Both speakers' samples, in the order that the options ask for."""


class OverlapFinder:
    """Gives the overlaps that `find_overlaps` finds in a stereo file, each as soon as it can.

    They do not depend on the sizes of the blocks, and memory does not grow with time.
    """

    def __init__(self, rate: int, options: OverlapOptions) -> None:
        if options.first is None:
            raise ValueError("live overlaps need the option `first`")
        self._rate = rate
        self._options = options
        self._first = options.first
        self._meters = [LevelMeter(rate) for _ in STEREO_SPEAKERS]
        self._activity = LiveActivity(len(STEREO_SPEAKERS))
        self._spurts: dict[str, list[Span]] = {speaker: [] for speaker in STEREO_SPEAKERS}
        self._recent = np.empty((len(STEREO_SPEAKERS), 0), np.float32)
        self._received = 0
        self._latest_start = -math.inf

    def feed(self, channels: Floats) -> list[HeardOverlap]:
        """The overlaps whose first moments these further samples complete; a row is a channel."""
        self._recent = np.hstack([self._recent, channels])
        self._received += channels.shape[1]
        self._hear([meter.feed(row) for meter, row in zip(self._meters, channels, strict=True)])
        found = self._new_overlaps(has_ended=False)
        self._forget_the_past()
        return found

    def finish(self) -> list[HeardOverlap]:
        """The remaining overlaps, now that the call has ended."""
        self._hear([meter.finish() for meter in self._meters])
        return self._new_overlaps(has_ended=True)

    def _hear(self, levels: list[Floats]) -> None:
        self._activity.feed(np.array(levels))
        for speaker, stretches in zip(STEREO_SPEAKERS, self._activity.stretches, strict=True):
            self._spurts[speaker] = bridge([*self._spurts[speaker], *stretches], LONGEST_PAUSE)
        self._activity.keep_latest()

    def _new_overlaps(self, *, has_ended: bool) -> list[HeardOverlap]:
        found = []
        for overlap in sorted(overlaps_in("", self._spurts)):
            is_heard = round((overlap.start + self._first) * self._rate) <= self._received
            if overlap.start > self._latest_start and (is_heard or has_ended):
                found.append(self._cut(overlap))
                self._latest_start = overlap.start
        return found

    def _cut(self, overlap: Overlap) -> HeardOverlap:
        window, _ = cut(Span(overlap.start, overlap.end), [], self._options)
        clip = Track("", None, Span(0.0, self._received / self._rate)).clip(window)
        dropped = self._received - self._recent.shape[1]
        first, last = (round((edge or 0) * self._rate) - dropped for edge in (clip.start, clip.end))
        clips = list(self._recent[:, first:last])
        if self._options.channels == "role" and overlap.overlapper != STEREO_SPEAKERS[0]:
            clips.reverse()
        return HeardOverlap(overlap.start, overlap.overlapper, overlap.overlappee, clips)

    def _forget_the_past(self) -> None:
        seconds = self._options.context.before + self._first + KEPT_SECONDS
        self._recent = self._recent[:, -math.ceil(seconds * self._rate) :]
        horizon = self._received / self._rate - seconds
        for speaker, spurts in self._spurts.items():
            # The last spurt stays, or its last stretch would come back as a spurt of its own.
            recent = [spurt for spurt in spurts[:-1] if spurt.end > horizon]
            self._spurts[speaker] = recent + spurts[-1:]
