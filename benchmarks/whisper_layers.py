"""UAR of each layer and pooling of a Whisper's embeddings, leaving out one speaker at a time.

Usage: python benchmarks/whisper_layers.py MANIFEST MODEL
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import recall_score
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip, Floats
from eartune.features.encoders.embeddings import Embeddings


def uar(rows: Floats, examples: pd.DataFrame) -> float:
    labels = pd.factorize(examples["label"])[0]
    predicted = np.empty_like(labels)
    for train, test in LeaveOneGroupOut().split(rows, groups=examples["speaker"]):
        scores = ((rows - rows[train].mean(axis=0)) / (rows[train].std(axis=0) + 1e-9)).clip(-5, 5)
        gram = scores @ scores[train].T
        svm = SVC(kernel="precomputed", C=1e-3, class_weight="balanced")
        predicted[test] = svm.fit(gram[train], labels[train]).predict(gram[test])
    return float(recall_score(labels, predicted, average="macro"))


def main(manifest: Path, model: str) -> None:
    examples = pd.read_csv(manifest, dtype=str)
    extractor = Embeddings(model=model)
    extractor.prepare()
    rate = extractor.sample_rate
    signals = [read_clip(Clip(str(manifest.parent / file)), rate)[0] for file in examples["file"]]
    start = time.process_time()
    rows = np.vstack([extractor.extract(signal)["embeddings"] for signal in signals])
    cost = (time.process_time() - start) / (sum(map(len, signals)) / rate)
    print(f"{cost:.3f} CPU seconds per second of audio\nlayer  mean   mean+std")
    depth = extractor.checkpoint().read("config.json")["encoder_layers"]
    for layer in np.linspace(0, 1, depth + 1):
        choices = ({"layer": layer, "pooling": pooling} for pooling in ("mean", "mean+std"))
        scores = (uar(rows[:, extractor.choose(params)], examples) for params in choices)
        print(f"{layer:.2f} ", *(f" {score:.3f}" for score in scores))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]), sys.argv[2])
