"""Synthetic utterances addressed to a person or to a machine."""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from eartune.data_io.synthetic.speech import Manner, Samples, Voice, speak

RATE = 16000
REGISTERS = {"human": -1.0, "machine": 1.0}


def write_corpus(folder: Path, *, speakers: int = 12, clips: int = 16, seed: int = 0) -> Path:
    """Write `clips` WAV files per speaker, half of each class, and return their manifest.

    Speech to a machine is higher, flatter, slower and more pressed. The classes overlap, and
    neither length nor level depends on the class.
    """
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(speakers):
        rng = np.random.default_rng([seed, number])
        speaker = f"s{number + 1:02}"
        female = number % 2 == 0
        voice = Voice.draw(rng, female=female)
        habit = rng.normal(0, 0.15)
        for clip in range(clips):
            label = list(REGISTERS)[clip % 2]
            samples = _utterance(voice, rng.normal(REGISTERS[label] + habit, 0.5), rng)
            file = f"audio/{speaker}_{clip + 1:03}.wav"
            soundfile.write(folder / file, samples, RATE)
            rows.append((file, label, speaker, "female" if female else "male"))
    manifest = folder / "manifest.csv"
    pd.DataFrame(rows, columns=["file", "label", "speaker", "gender"]).to_csv(manifest, index=False)
    return manifest


def _utterance(voice: Voice, register: float, rng: np.random.Generator) -> Samples:
    """One clip, at a register that runs from about -1 for a person to 1 for a machine."""
    lift, melody, effort, pace = register + rng.normal(0, 0.3, size=4)
    manner = Manner(lift=lift, melody=1.6 * np.exp(-0.5 * melody), effort=effort)
    seconds = rng.uniform(0.9, 1.8)
    syllables = rng.uniform(0.7, 1.3, size=max(round(seconds / 0.2 * np.exp(-0.18 * pace)), 2))
    speech = speak(voice, manner, list(syllables * seconds / syllables.sum()), RATE, rng)
    samples = np.pad(speech, rng.integers(RATE // 25, RATE // 10, size=2))
    samples += rng.normal(0, 10 ** (rng.uniform(-45, -35) / 20), size=len(samples))
    return samples * 10 ** (rng.uniform(-34, -26) / 20)
