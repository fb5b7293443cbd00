"""A measure over time, and the stretches of sound in a contour of intensity."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import find_objects, label

from eartune.data_io.corpus import Floats

Stretches = list[tuple[float, float]]
"""The start and the end of each, in seconds."""

STEP = 0.01
"""Seconds between frames."""
# These are Praat's standards: silence lies 25 dB under the peak, and a sound lasts 0.1 s or more.
SILENCE_DEPTH = 25
SHORTEST_SOUND = 0.1


@dataclass(frozen=True)
class Contour:
    """A value for each frame, with the time of the frame's centre."""

    times: Floats
    values: Floats

    def at(self, times: Floats) -> Floats:
        """The values of the frames that are nearest to these times."""
        frames = np.round((times - self.times[0]) / STEP).astype(np.intp)
        return self.values[frames.clip(0, len(self.values) - 1)]

    def times_within(self, stretches: Stretches) -> Floats:
        """The times of the frames that lie in these stretches."""
        parts = [self.times[(self.times > start) & (self.times < end)] for start, end in stretches]
        return np.concatenate(parts)

    def within(self, stretches: Stretches) -> Floats:
        """The values of the frames that lie in these stretches."""
        return self.at(self.times_within(stretches))

    def silence_level(self) -> float:
        """The intensity under which a frame is silent. One click cannot set it."""
        return float(np.quantile(self.values, 0.99)) - SILENCE_DEPTH

    def stretches_of_sound(self, shortest_pause: float) -> Stretches:
        """Where the intensity is above silence, between pauses of `shortest_pause` or more."""
        runs, _ = label(self.values > self.silence_level())
        stretches: Stretches = []
        for (frames,) in find_objects(runs):
            start = float(self.times[frames.start]) - STEP / 2
            end = float(self.times[frames.stop - 1]) + STEP / 2
            if stretches and start - stretches[-1][1] < shortest_pause:
                start, _ = stretches.pop()
            stretches.append((start, end))
        return [(start, end) for start, end in stretches if end - start >= SHORTEST_SOUND]
