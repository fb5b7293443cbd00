"""When each speaker talks, judged from the level of their channel in a whole recording."""

import numpy as np
import numpy.typing as npt
import scipy  # It loads its submodules on first use, which keeps reading a study quick.

from eartune.data_io.corpus import Floats
from eartune.data_io.overlaps.cutting import Span
from eartune.data_io.overlaps.levels import FRAME_RATE

Mask = npt.NDArray[np.bool_]

# Levels are in dB and all relative, so a channel's gain does not matter.
FLOOR_FRAMES = 400  # A level that is held this long is noise.
ABOVE_FLOOR = 9.0
SPEECH_RANGE = 30.0  # Speech is at most this far below the channel's loud speech.
VOWEL_RANGE = 18.0  # A stretch that never comes this near to loud speech is a breath.
VOWEL_FRAMES = 4
GAP_FRAMES = 15  # A weak sound this near to speech is part of it.
ABOVE_LEAK = 6.0
LEAK_FRAMES = 9  # Cross-talk may come a little early or late.
LOUD_PERCENTILE = 95
LEAK_PERCENTILE = 10


def find_speech(origin: float, levels: Floats) -> list[list[Span]]:
    """Each channel's stretches of speech, leaving out what leaks in from the others."""
    audible = [row > scipy.ndimage.grey_opening(row, FLOOR_FRAMES) + ABOVE_FLOOR for row in levels]
    speaking = [mask.copy() for mask in audible]
    for source, is_audible in enumerate(audible):
        if not is_audible.any():
            continue
        loud = is_audible & (levels[source] > _loud(levels[source], is_audible) - VOWEL_RANGE)
        lingering = scipy.ndimage.maximum_filter1d(levels[source], LEAK_FRAMES)
        for channel, level in enumerate(levels):
            if channel != source:
                # The channels differ most while the source talks alone: that is the leak's gain.
                leak = np.percentile(level[loud] - levels[source][loud], LEAK_PERCENTILE)
                speaking[channel] &= level > lingering + leak + ABOVE_LEAK
    return [_stretches(origin, level, mask) for level, mask in zip(levels, speaking, strict=True)]


def _loud(level: Floats, audible: Mask) -> float:
    return float(np.percentile(level[audible], LOUD_PERCENTILE))


def _stretches(origin: float, level: Floats, audible: Mask) -> list[Span]:
    if not audible.any():
        return []
    loud = _loud(level, audible)
    speech = audible & (level > loud - SPEECH_RANGE)
    runs, _ = scipy.ndimage.label(
        speech | scipy.ndimage.binary_closing(speech, np.ones(GAP_FRAMES))
    )
    return [
        Span(origin + run.start / FRAME_RATE, origin + run.stop / FRAME_RATE)
        for (run,) in scipy.ndimage.find_objects(runs)
        if np.count_nonzero(speech[run] & (level[run] > loud - VOWEL_RANGE)) >= VOWEL_FRAMES
    ]
