"""A search's time and memory at ten times the examples, trials, classes or corpora.

Usage: python benchmarks/scaling.py [--models svm dnn]

The corpora are synthetic tables, so that extraction, which interfaces.py times, hides nothing.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import pandas as pd
import psutil
import yaml
from processes import watch

USUAL = {"examples": 2000, "trials": 10, "classes": 4, "corpora": 2}
FEATURES, SPEAKERS = 88, 20
SPACES = {"svm": {}, "dnn": {"epochs": 5, "mixup_k": 1}}


def write_study(folder, model, examples, trials, classes, corpora):
    rng = np.random.default_rng(0)
    centres, sources = 0.2 * rng.normal(size=(classes, FEATURES)), {}
    for name in (f"corpus{number}" for number in range(corpora)):
        labels = rng.integers(classes, size=examples)
        values = centres[labels] + rng.normal(size=(examples, FEATURES))
        table = pd.DataFrame(values.round(3)).add_prefix("x")
        table = table.assign(label=labels, speaker=np.arange(examples) % SPEAKERS)
        table.to_csv(folder / f"{name}.csv", index=False)
        sources[name] = {"table": f"{name}.csv", "feature_columns": "x*"}
    study = {"task": "t", "corpora": sources, "model": model, "trials": trials, "folds": 1}
    (folder / "study.yaml").write_text(yaml.safe_dump(study | {"space": SPACES[model]}))


def search(folder):
    """Wall seconds, and the peak memory of the coordinator and of the largest worker."""
    words = [sys.executable, "-m", "eartune", "search", "study.yaml", "--home", "home"]
    started = time.perf_counter()
    process = psutil.Popen(words, cwd=folder, stdout=DEVNULL, stderr=DEVNULL)
    _, peaks = watch(process)
    assert process.returncode == 0
    return time.perf_counter() - started, peaks.pop(process.pid), max(peaks.values())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--models", nargs="+", default=list(SPACES), choices=SPACES)
    for model in parser.parse_args().models:
        for more in ({}, *({name: 10 * size} for name, size in USUAL.items())):
            with tempfile.TemporaryDirectory() as folder:
                write_study(Path(folder), model, **USUAL | more)
                wall, coordinator, worker = search(Path(folder))
            memory = f"coordinator {coordinator:.0f} MB, worker {worker:.0f} MB"
            print(f"{model}, {more or USUAL}: {wall:.1f} s, {memory}", flush=True)


if __name__ == "__main__":
    main()
