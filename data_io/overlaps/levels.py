"""The level of each speaker's channel, in dB, 100 times a second."""

from collections.abc import Sequence

import numpy as np
import scipy  # It loads its submodules on first use, which keeps reading a study quick.

from eartune.data_io.audio.signals import probe
from eartune.data_io.corpus import Floats
from eartune.data_io.overlaps.cutting import Span
from eartune.data_io.overlaps.recordings import Track

FRAME_RATE = 100
TELEPHONE_RATE = 8000
ABOVE_HUM = 150  # Hz
BLOCK_SECONDS = 60  # No more audio than this is in memory at once.
SILENCE = -120.0


class LevelMeter:
    """Measures one channel, which comes in blocks. The levels do not depend on their sizes."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        if rate > TELEPHONE_RATE:
            band = (ABOVE_HUM, TELEPHONE_RATE / 2)
            self._filter = scipy.signal.butter(4, band, "bandpass", fs=rate, output="sos")
        else:
            self._filter = scipy.signal.butter(4, ABOVE_HUM, "highpass", fs=rate, output="sos")
        self._filter_state = np.zeros((len(self._filter), 2))
        self._received = 0
        self._frames = 0
        self._unframed = np.empty(0)
        # A frame's power is averaged with its neighbours', so the latest frames are kept.
        self._powers = np.zeros(1)

    def feed(self, samples: Floats) -> Floats:
        """The levels of the frames that these further samples complete."""
        filtered, self._filter_state = scipy.signal.sosfilt(
            self._filter, samples, zi=self._filter_state
        )
        squares = np.concatenate([self._unframed, np.square(filtered)])
        self._received += len(samples)
        frames = self._received * FRAME_RATE // self._rate
        edges = np.arange(self._frames, frames + 1) * self._rate // FRAME_RATE
        edges -= edges[0]
        self._frames = frames
        self._unframed = squares[edges[-1] :]

        new_powers = np.add.reduceat(squares[: edges[-1]], edges[:-1]) / np.diff(edges)
        powers = np.concatenate([self._powers, new_powers])
        self._powers = powers[-2:]
        smoothed = (powers[:-2] + powers[1:-1] + powers[2:]) / 3
        return (10 * np.log10(smoothed + 10 ** (SILENCE / 10))).astype(np.float32)

    def finish(self) -> Floats:
        """The levels of the last frames, now that the channel has ended."""
        return self.feed(np.zeros(2 * self._rate // FRAME_RATE, np.float32))


def measure(tracks: Sequence[Track], *, resample: bool = True) -> tuple[float, Floats]:
    """The time of the first frame, and each track's level in every frame from then on.

    It is quicker to `resample` to the telephone's rate first, but live audio cannot wait for that.
    """
    origin = min(track.span.start for track in tracks)
    frames = int((max(track.span.end for track in tracks) - origin) * FRAME_RATE) + 2
    levels = np.full((len(tracks), frames), SILENCE, dtype=np.float32)
    for row, track in zip(levels, tracks, strict=True):
        first = round((track.span.start - origin) * FRAME_RATE)
        rate = TELEPHONE_RATE if resample else probe(track.file).rate
        track_levels = _levels(track, rate)[: frames - first]
        row[first : first + len(track_levels)] = track_levels
    return origin, levels


def _levels(track: Track, rate: int) -> Floats:
    meter = LevelMeter(rate)
    levels = []
    for start in np.arange(track.span.start, track.span.end, BLOCK_SECONDS):
        block = track.read(Span(start, min(start + BLOCK_SECONDS, track.span.end)), rate)
        levels.append(meter.feed(block))
    return np.concatenate([*levels, meter.finish()])


def are_one_sound(left: Floats, right: Floats) -> bool:
    """Whether the level varies as that of speech does, and the channels follow within 1 dB."""
    dynamic_range = np.ptp(np.percentile(left, [5, 99]))
    return bool(dynamic_range > 20 and np.std(left - right) < 1)
