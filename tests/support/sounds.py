"""Synthetic sounds at 16 kHz that a speech detector must keep, and noises that it must not."""

import numpy as np
from scipy.signal import butter, lfilter, sosfilt

from eartune.data_io.synthetic.speech import Manner, Voice, speak

RATE = 16_000
TIME = np.arange(2 * RATE) / RATE


def at_level(signal, decibels):
    return (signal / signal.std() * 10 ** (decibels / 20)).astype(np.float32)


def noise(seconds, decibels, seed=0):
    return at_level(np.random.default_rng(seed).normal(size=round(seconds * RATE)), decibels)


def _open_vowel(source, scale=1.0):
    for formant in (700, 1200, 2600):
        pole = 0.97 * np.exp(2j * np.pi * formant * scale / RATE)
        source = lfilter([1], np.poly([pole, pole.conjugate()]), source)
    return source


def _harmonics(pitch):
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    return sum(np.sin(k * phase) / k for k in range(1, int(4000 / pitch.max())))


def utterance(seed=0):
    rng = np.random.default_rng(seed)
    voice = Voice.draw(rng, female=bool(seed % 2))
    return at_level(speak(voice, Manner(0, 1.5, 0), [0.2] * 10, RATE, rng), -26)


def vocal_sounds():
    """Each lasts 2 s, from its first sample to its last."""
    breath = noise(2, 0)
    syllables = np.sqrt(np.abs(np.sin(np.pi * 4 * TIME))) + 0.02
    bursts = np.exp(-2 * (TIME * 5 % 1) ** 2 / 0.5)
    sounds = {
        "speech": utterance(),
        "whisper": _open_vowel(breath) * syllables**3,
        "laugh": _open_vowel(_harmonics(300 - 40 * TIME) + breath) * bursts,
        "sustained vowel": _open_vowel(_harmonics(95 + np.sin(30 * TIME)) + breath / 50),
        "infant's cry": _open_vowel(_harmonics(480 + 90 * np.sin(np.pi * TIME / 2)), 1.6),
    }
    return {name: at_level(sound, -26) for name, sound in sounds.items()}


def steady_noises():
    white = noise(3, -20)
    time = np.arange(len(white)) / RATE
    mains = sum(np.sin(2 * np.pi * 50 * k * time + k * k) / k for k in range(1, 30))
    telephone_band = butter(4, (300, 3400), "bandpass", fs=RATE, output="sos")
    return {
        "digital silence": np.zeros_like(white),
        "faint noise": noise(3, -60),
        "white noise": white,
        "a moment of noise": noise(0.2, -20),
        "rumble": at_level(lfilter([1], np.poly([0.99, 0.9]), white), -20),
        "line noise": at_level(sosfilt(telephone_band, white), -30),
        "mains hum": at_level(mains, -30) + noise(3, -70),
        "noise after silence": np.concatenate([np.zeros_like(white), white]),
    }
