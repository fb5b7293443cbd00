"""When each speaker talks, judged from the level of their channel."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import scipy  # It loads its submodules on first use, which keeps reading a study quick.

from eartune.data_io.corpus import Floats
from eartune.data_io.overlaps.cutting import Span
from eartune.data_io.overlaps.recordings import Track

Mask = npt.NDArray[np.bool_]

RATE = 8000
FRAME_RATE = 100
BLOCK_SECONDS = 60  # No more audio than this is in memory at once.
SILENCE = -120.0

# Levels are in dB and all relative, so a channel's gain does not matter.
FLOOR_FRAMES = 400  # A level that is held this long is noise.
ABOVE_FLOOR = 9.0
SPEECH_RANGE = 30.0  # Speech is at most this far below the channel's loud speech.
VOWEL_RANGE = 18.0  # A stretch that never comes this near to loud speech is a breath.
VOWEL_FRAMES = 4
GAP_FRAMES = 15  # A weak sound this near to speech is part of it.
ABOVE_LEAK = 6.0
LEAK_FRAMES = 9  # Cross-talk may come a little early or late.


def measure(tracks: Sequence[Track]) -> tuple[float, Floats]:
    """The time of the first frame, and each track's level in every frame from then on."""
    origin = min(track.span.start for track in tracks)
    frames = int((max(track.span.end for track in tracks) - origin) * FRAME_RATE) + 2
    levels = np.full((len(tracks), frames), SILENCE, dtype=np.float32)
    for row, track in zip(levels, tracks, strict=True):
        first = round((track.span.start - origin) * FRAME_RATE)
        track_levels = _levels(track)[: frames - first]
        row[first : first + len(track_levels)] = track_levels
    return origin, levels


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
                leak = np.percentile(level[loud] - levels[source][loud], 10)
                speaking[channel] &= level > lingering + leak + ABOVE_LEAK
    return [_stretches(origin, level, mask) for level, mask in zip(levels, speaking, strict=True)]


def _levels(track: Track) -> Floats:
    hop = RATE // FRAME_RATE
    above_hum = scipy.signal.butter(4, 150, "highpass", fs=RATE, output="sos")
    state = np.zeros((len(above_hum), 2))
    powers = []
    for start in np.arange(track.span.start, track.span.end, BLOCK_SECONDS):
        block = track.read(Span(start, min(start + BLOCK_SECONDS, track.span.end)), RATE)
        block = np.pad(block, (0, -len(block) % hop if len(block) else hop))
        filtered, state = scipy.signal.sosfilt(above_hum, block, zi=state)
        powers.append(np.square(filtered).reshape(-1, hop).mean(axis=1))
    power = scipy.ndimage.convolve1d(np.concatenate(powers), np.full(3, 1 / 3))
    return (10 * np.log10(power + 10 ** (SILENCE / 10))).astype(np.float32)


def _loud(level: Floats, audible: Mask) -> float:
    return float(np.percentile(level[audible], 95))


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
