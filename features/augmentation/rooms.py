"""Reverberation. Training and evaluation make their rooms in different ways."""

from functools import lru_cache

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.levels import amplitude

SPEED_OF_SOUND = 343


def reverberate(signal: Floats, response: Floats) -> Floats:
    """The signal as heard in a room, with its tail, and with the energy that it had."""
    from scipy.signal import oaconvolve

    wet = oaconvolve(signal, response).astype(np.float32)
    if not wet.any():
        return wet
    return wet * float(np.linalg.norm(signal) / np.linalg.norm(wet))


def random_room(rate: int, rng: np.random.Generator) -> Floats:
    """An impulse response by Polack's model: the direct sound, then noise that dies away."""
    rt60 = rng.uniform(0.15, 0.9)
    time = np.arange(round(rt60 * rate)) / rate
    tail = rng.standard_normal(len(time)) * _decay(time, rt60)
    tail[time < rng.uniform(0.002, 0.015)] = 0
    direct_to_reverberant = rng.uniform(-10, 8)
    response = tail / np.linalg.norm(tail)
    response[0] = amplitude(direct_to_reverberant)
    return response.astype(np.float32)


@lru_cache(maxsize=32)
def shoebox_room(rate: int, rt60: float, number: int) -> Floats:
    """The impulse response of a numbered rectangular room, from the mirror images of a talker.

    The microphone is 1 to 2 m from the talker. Each image is weakened by its delay, not by the
    walls that it passed, which gives exactly this reverberation time.
    """
    rng = np.random.default_rng(number)
    size = rng.uniform([5, 5, 2.6], [8, 7, 3.4])
    talker = size / 2 + rng.uniform(-0.4, 0.4, 3)
    angle = rng.uniform(0, 2 * np.pi)
    microphone = talker + rng.uniform(1, 2) * np.array([np.cos(angle), np.sin(angle), -0.2])
    farthest = rt60 * SPEED_OF_SOUND
    offsets = []
    for length, source, receiver in zip(size, talker, microphone, strict=True):
        count = int(farthest / (2 * length)) + 1
        corners = 2 * length * np.arange(-count, count + 1)
        offsets.append(np.concatenate([corners + source, corners - source]) - receiver)
    x, y, z = np.ix_(*offsets)
    distances = np.sqrt(x**2 + y**2 + z**2)
    distances = distances[distances < farthest]
    delays = (distances - distances.min()) / SPEED_OF_SOUND
    # Random signs keep images that arrive together from adding up to a boom.
    gains = rng.choice([-1, 1], len(delays)) * _decay(delays, rt60) / distances
    return np.bincount(np.round(delays * rate).astype(np.intp), gains).astype(np.float32)


def _decay(time: np.ndarray, rt60: float) -> np.ndarray:
    return 10 ** (-3 * time / rt60)
