"""Synthetic two-channel calls whose overlaps are competitive or not."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from eartune.data_io.synthetic.speech import Manner, Samples, Voice, speak

SPEAKERS = ("agent", "caller")
COMPETITIVE_SHARE = 0.3
OPENINGS = {
    "competitive": ("no", "but", "wait", "listen", "stop", "excuse"),
    "noncompetitive": ("yeah", "right", "okay", "mhm", "sure", "exactly"),
}
FILLING = (
    *("the", "a", "my", "your", "we", "i", "you", "it", "is", "was", "have", "can", "and", "so"),
    *("to", "for", "on", "that", "this", "bill", "account", "number", "call", "line", "month"),
    *("order", "pay", "send", "check", "today"),
)


@dataclass
class _Call:
    """A call as it is being made. Times are whole milliseconds, so that the tables agree."""

    rate: int
    rng: np.random.Generator
    voices: list[Voice]
    turns: list[tuple[int, int, Samples]] = field(default_factory=list)
    words: list[tuple[str, float, float, str]] = field(default_factory=list)

    def say(
        self, channel: int, start: int, end: int, force: float = 0, opening: str | None = None
    ) -> None:
        """Add a turn. Its timing and sound never depend on which words it has."""
        rng = self.rng
        shares = np.cumsum([0, *rng.uniform(0.7, 1.3, size=round((end - start) / 230))])
        edges = np.round(start + (end - start) * shares / shares[-1]) / 1000
        lift, effort, level = force + rng.normal(0, 0.25, size=3)
        manner = Manner(lift=3 * lift, melody=1.2, effort=1.3 * effort)
        speech = speak(self.voices[channel], manner, list(np.diff(edges)), self.rate, rng)
        self.turns.append((channel, start, speech * 10 ** ((5 * level - 32) / 20)))
        words = [FILLING[i] for i in rng.integers(len(FILLING), size=len(edges) - 1)]
        words[0] = opening or words[0]
        for index, word in enumerate(words):
            self.words.append((SPEAKERS[channel], edges[index], edges[index + 1], word))

    def mix(self, end: int) -> Samples:
        """Both channels, over faint line noise."""
        samples = (self.rng.random((end * self.rate // 1000, 2)) - 0.5) * 1e-3
        for channel, start, speech in self.turns:
            first = start * self.rate // 1000
            samples[first : first + len(speech), channel] += speech
        return samples


def write_corpus(
    folder: Path, *, dialogues: int = 15, overlaps: int = 20, seed: int = 0, rate: int = 8000
) -> Path:
    """Write stereo calls with `overlaps` each, overlaps.csv, words.csv and recordings.csv.

    The column `cue` of overlaps.csv says where an overlap's class shows: in the `sound` of the
    overlapper's voice, or in the first of the overlapper's `words`. The other tells nothing.
    """
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    labelled = []
    words = []
    recordings = []
    for number in range(dialogues):
        rng = np.random.default_rng([seed, number])
        name = f"call{number + 1:03}"
        file = f"audio/{name}.wav"
        call = _Call(rate, rng, [Voice.draw(rng, female=rng.random() < 0.5) for _ in SPEAKERS])
        time = 300
        for _ in range(overlaps):
            row, time = _overlap(call, time)
            labelled.append((name, *row))
        soundfile.write(folder / file, call.mix(time), rate)
        words += [(name, *word) for word in sorted(call.words, key=lambda word: word[1])]
        recordings += [
            (name, speaker, file, channel, 0.0) for channel, speaker in enumerate(SPEAKERS)
        ]
    for table, rows, header in (
        ("overlaps", labelled, "dialogue start end overlapper overlappee label cue"),
        ("words", words, "dialogue speaker start end word"),
        ("recordings", recordings, "dialogue speaker file channel offset"),
    ):
        pd.DataFrame(rows, columns=header.split()).to_csv(folder / f"{table}.csv", index=False)
    return folder


def _overlap(call: _Call, time: int) -> tuple[tuple[float, float, str, str, str, str], int]:
    """Add two turns that overlap; return the overlap's row and when the next turn may start."""
    rng = call.rng
    competitive = rng.random() < COMPETITIVE_SHARE
    label = "competitive" if competitive else "noncompetitive"
    cue = "sound" if rng.random() < 0.5 else "words"
    overlapper = int(rng.integers(2))
    start = time + int(rng.integers(450, 900))
    end = start + int(rng.integers(400, 900))
    last = end + int(rng.integers(300, 600))
    # Who keeps the floor is left to chance: it would show in both the sound and the words.
    first_ends, second_ends = (end, last) if rng.random() < 0.5 else (last, end)
    call.say(1 - overlapper, time, first_ends)
    if cue == "sound":
        call.say(overlapper, start, second_ends, force=1 if competitive else -1)
    else:
        call.say(overlapper, start, second_ends, opening=str(rng.choice(OPENINGS[label])))
    row = (start / 1000, end / 1000, SPEAKERS[overlapper], SPEAKERS[1 - overlapper], label, cue)
    return row, last + int(rng.integers(400, 700))
