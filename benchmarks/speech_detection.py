"""Eartune's speech detector beside Silero VAD, on clean and degraded clips and on other sounds.

Usage: python benchmarks/speech_detection.py DATA SILERO_ONNX

DATA holds the folders emodb, ravdess and minsk-als. SILERO_ONNX is `silero_vad.onnx` from the
`silero-vad` package. No corpus marks its speech, so each detector is compared with what it finds
in the clean clip.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from threadpoolctl import threadpool_limits

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip, Floats
from eartune.features.augmentation.copies import CONDITIONS, Condition
from eartune.features.speech import RATE, Span, speech_span

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))
from sounds import steady_noises, vocal_sounds

Detector = Callable[[Floats], Span | None]
CLIPS = 128
SILERO_CHUNK = 512
SILERO_CONTEXT = 64


def silero(path: Path) -> Detector:
    """From the first to the last 32 ms chunk whose probability of speech is over a half."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    def detect(signal: Floats) -> Span | None:
        padded = np.pad(signal, (SILERO_CONTEXT, SILERO_CHUNK))
        state = np.zeros((2, 1, 128), np.float32)
        starts = []
        for start in range(0, len(signal), SILERO_CHUNK):
            chunk = padded[None, start : start + SILERO_CONTEXT + SILERO_CHUNK]
            inputs = {"input": chunk, "state": state, "sr": np.array(RATE)}
            probability, state = session.run(None, inputs)
            if probability.item() > 0.5:
                starts.append(start)
        return Span(starts[0], min(starts[-1] + SILERO_CHUNK, len(signal))) if starts else None

    return detect


def sample_of(corpus: Path) -> list[Floats]:
    files = pd.read_csv(corpus / "manifest.csv")["file"].sample(CLIPS, random_state=0)
    return [read_clip(Clip(str(corpus / file)), RATE)[0] for file in files]


def edges(detect: Detector, signals: list[Floats]) -> Floats:
    """Each clip's start and end of speech in milliseconds; infinite without speech."""
    return np.array([detect(signal) or (np.inf, np.inf) for signal in signals]) * 1000 / RATE


def share_kept(detect: Detector, signal: Floats) -> float:
    span = detect(signal)
    return 0 if span is None else (span.stop - span.start) / len(signal)


def degraded(signals: list[Floats], condition: str) -> list[Floats]:
    apply = Condition(condition).apply
    return [apply(signal, RATE, str(number)) for number, signal in enumerate(signals)]


def report(detect: Detector, data: Path) -> None:
    for corpus in ("emodb", "ravdess"):
        signals = sample_of(data / corpus)
        started = time.process_time()
        clean = edges(detect, signals)
        cost = 1000 * (time.process_time() - started) / (sum(map(len, signals)) / RATE)
        print(f"  {corpus}: {cost:.1f} CPU ms a second; {np.isinf(clean[:, 0]).sum()} clips missed")
        for condition in CONDITIONS:
            found = edges(detect, degraded(signals, condition))
            if condition == "padded":
                found -= 1000
            shifts = np.abs(found - clean).max(1)
            median, ninetieth = np.percentile(shifts, [50, 90], method="nearest")
            missed = np.isinf(found[:, 0]).sum()
            print(f"    {condition}: edges move {median:.0f} / {ninetieth:.0f} ms; {missed} missed")
    vowels = sample_of(data / "minsk-als")
    for name, signals in {"clean": vowels, "in noise": degraded(vowels, "noise")}.items():
        kept = np.array([share_kept(detect, signal) for signal in signals])
        print(f"  vowels {name}: {(kept > 0.9).sum()} kept to 90%; {(kept == 0).sum()} missed")
    for name, signal in (vocal_sounds() | steady_noises()).items():
        print(f"  synthetic {name}: {share_kept(detect, signal):.0%} kept")


if __name__ == "__main__":
    with threadpool_limits(1):
        print("Eartune")
        report(lambda signal: speech_span(signal, RATE), Path(sys.argv[1]))
        print("Silero VAD")
        report(silero(Path(sys.argv[2])), Path(sys.argv[1]))
