"""Which degraded copy of a clip is meant: a small value from which it can always be made again."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from eartune.data_io.audio.signals import resample
from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError, suggestion
from eartune.features.augmentation.channels import random_channel, telephone
from eartune.features.augmentation.noise import NoiseFolder, add_noise, coloured_noise, white_noise
from eartune.features.augmentation.rooms import random_room, reverberate, shoebox_room
from eartune.features.levels import amplitude, within_full_scale

KINDS = ("speed", "room", "noise", "channel", "level")
"""The kinds of augmentation, in the order in which they befall a real recording."""
CONDITIONS = ("padded", "telephone", "noise", "room", "quiet")
VERSION = 1
"""Raise it whenever the same description would give another signal: it is in the cache's keys."""
EVALUATION_ROOMS = 8


class Degradation(ABC):
    """A way to degrade clips. The result depends only on its `repr` and on the clip's content."""

    def key(self, clip_key: str) -> str:
        """The key of the copy of the clip that has this key."""
        return hashlib.sha256(f"{VERSION} {self!r} {clip_key}".encode()).hexdigest()[:32]

    def apply(self, signal: Floats, rate: int, clip_key: str) -> Floats:
        """The copy of this clip, at the same rate."""
        rng = np.random.default_rng(int(self.key(clip_key), 16))
        return within_full_scale(self._degrade(signal, rate, rng))

    @abstractmethod
    def _degrade(self, signal: Floats, rate: int, rng: np.random.Generator) -> Floats: ...


@dataclass(frozen=True)
class Augmentation(Degradation):
    """A copy to train on. Each clip gets a random, non-empty choice of the kinds.

    Args:
        kinds: Some of `KINDS`, in any order.
        seed: Tells one copy of a clip from another.
        noises: The user's recordings, which take the place of generated noise.

    >>> Augmentation(("noise", "room"), seed=1)
    Augmentation(kinds=('room', 'noise'), seed=1, noises=None)
    """

    kinds: tuple[str, ...]
    seed: int
    noises: NoiseFolder | None = None

    def __post_init__(self) -> None:
        if not self.kinds:
            raise InputError(f"an augmentation needs at least one of {', '.join(KINDS)}")
        for kind in self.kinds:
            if kind not in KINDS:
                raise InputError(f"{kind} is no kind of augmentation{suggestion(kind, KINDS)}")
        # Descriptions that mean the same must be equal, or the cache would hold them twice.
        object.__setattr__(self, "kinds", tuple(kind for kind in KINDS if kind in self.kinds))
        object.__setattr__(self, "seed", int(self.seed))
        if "noise" not in self.kinds:
            object.__setattr__(self, "noises", None)

    def _degrade(self, signal: Floats, rate: int, rng: np.random.Generator) -> Floats:
        chosen: list[str] = []
        while not chosen:
            chosen = [kind for kind in self.kinds if rng.random() < 0.5]
        if "speed" in chosen:
            # Playing a signal faster is resampling it as if it had a higher rate.
            signal = resample(signal, round(rate * rng.uniform(0.9, 1.1)), rate)
        if "room" in chosen:
            signal = reverberate(signal, random_room(rate, rng))
        if "noise" in chosen:
            make_noise = self.noises.excerpt if self.noises else coloured_noise
            noise = make_noise(len(signal), rate, rng)
            signal = add_noise(signal, noise, rate, snr=rng.uniform(3, 25))
        if "channel" in chosen:
            signal = random_channel(signal, rate, rng)
        if "level" in chosen:
            signal = signal * amplitude(rng.uniform(-26, 6))
        return signal


@dataclass(frozen=True)
class Condition(Degradation):
    """One of the fixed `CONDITIONS` to evaluate in. Training never draws their noises and rooms.

    >>> Condition("quiet").apply(np.array([0.5], np.float32), 16_000, "any").round(2)
    array([0.05], dtype=float32)
    """

    name: str

    def __post_init__(self) -> None:
        if self.name not in CONDITIONS:
            raise InputError(f"{self.name} is no condition{suggestion(self.name, CONDITIONS)}")

    def _degrade(self, signal: Floats, rate: int, rng: np.random.Generator) -> Floats:
        if self.name == "padded":
            before, after = np.split(white_noise(2 * rate, rng) * amplitude(-60), 2)
            return np.concatenate([before, signal, after])
        if self.name == "telephone":
            return telephone(signal, rate)
        if self.name == "noise":
            return add_noise(signal, white_noise(len(signal), rng), rate, snr=10)
        if self.name == "room":
            return reverberate(signal, shoebox_room(rate, 0.5, int(rng.integers(EVALUATION_ROOMS))))
        return signal * amplitude(-20)
