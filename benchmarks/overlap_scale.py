"""The second paper's size, on synthetic dialogues: extraction time, and a `dnn` study's memory.

Usage: python benchmarks/overlap_scale.py [--dialogues 500] [--trials 20] [--epochs 2]
"""

import argparse
import os
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

import eartune
from eartune.data_io.synthetic import dialogues


def watch(peak: list[int]) -> None:
    """Keep the largest memory that any worker has had in the list's one element."""
    while True:
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                peak[0] = max(peak[0], child.memory_info().rss)
        time.sleep(0.2)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--dialogues", type=int, default=500)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"EARTUNE_CACHE": f"{folder}/cache", "EARTUNE_HOME": f"{folder}/home"}
        calls = dialogues.write_corpus(Path(folder, "calls"), dialogues=args.dialogues, overlaps=32)
        files = {name: calls / f"{name}.csv" for name in ("overlaps", "words", "recordings")}
        settings = {"model": "dnn", "trials": args.trials, "space": {"epochs": args.epochs}}
        study = eartune.Study(task="t", corpora={"calls": files}, **settings)
        started = time.perf_counter()
        cpu_before = sum(os.times()[:4])
        count = eartune.extract(study)["extracted"]
        wall = time.perf_counter() - started
        cpu = sum(os.times()[:4]) - cpu_before
        hours = eartune.check(study).corpora["calls"].seconds / 3600
        print(f"{count} overlaps ({hours:.1f} h) extracted in {wall:.0f} s ({cpu:.0f} CPU s)")
        peak = [0]
        threading.Thread(target=watch, args=(peak,), daemon=True).start()
        result = eartune.run_study(study)
        print(f"{args.trials} trials in {result.seconds:.0f} s; peak worker {peak[0] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
