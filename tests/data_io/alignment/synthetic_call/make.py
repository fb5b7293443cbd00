"""Makes the synthetic call in this folder with the Flite synthesiser: python make.py

Each word is synthesised alone and cut to its sound, so its times are known without any aligner.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr

RATE = 8000
SECONDS = 21
VOICES = {"caller": "slt", "agent": "rms"}
OFFSETS = {"caller": 0.0, "agent": 2.0}
TURNS = [
    ("caller", 0.5, "hello"),
    ("agent", 2.5, "good evening this is the ticket office"),
    ("caller", 7.0, "i missed my morning train can you book me another one"),
    ("agent", 14.0, "which of the trains would you like to take"),
    ("caller", 19.0, "my morning train"),
]


def synthesise(word: str, voice: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/word.wav"
        subprocess.run(["flite", "-voice", voice, "-t", word, "-o", file], check=True)
        samples, rate = soundfile.read(file)
    sounding = np.flatnonzero(np.abs(samples) > 0.02 * np.abs(samples).max())
    return soxr.resample(samples[sounding[0] : sounding[-1]], rate, RATE)


def main() -> None:
    folder = Path(__file__).parent
    tracks = {speaker: np.zeros(SECONDS * RATE) for speaker in VOICES}
    rows = []
    for speaker, time, text in TURNS:
        for word in text.split():
            samples = synthesise(word, VOICES[speaker])
            first = round((time - OFFSETS[speaker]) * RATE)
            tracks[speaker][first : first + len(samples)] = samples
            end = time + len(samples) / RATE
            rows.append((speaker, time, end, word))
            time = end
    for speaker, samples in tracks.items():
        soundfile.write(folder / f"{speaker}.flac", samples, RATE)
    words = pd.DataFrame(rows, columns=["speaker", "start", "end", "word"])
    words.round(3).to_csv(folder / "words.csv", index=False)


if __name__ == "__main__":
    main()
