"""A worker's memory after 20 trials and after 200, and how soon a warm search starts.

Usage: python benchmarks/worker_memory.py MANIFEST [--model dnn] [--trials 200]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import eartune


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--model", default="dnn")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    settings = {
        "task": "t",
        "corpora": {"c": {"manifest": str(args.manifest.resolve())}},
        "model": args.model,
        "trials": args.trials + 1,
        "folds": 1,
        "space": {"epochs": args.epochs},
    }
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "study.yaml")).write_text(json.dumps(settings))
        eartune.extract(study, home=folder)
        command = [
            sys.executable,
            "-m",
            "eartune",
            "search",
            study,
            "--workers=1",
            "--home",
            folder,
        ]
        started, done = time.perf_counter(), 0
        with psutil.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as search:
            for line in search.stderr:
                if not line.startswith(b"Trial "):
                    continue
                done += 1
                if done == 1:
                    print(f"the first trial had ended after {time.perf_counter() - started:.1f} s")
                if done in (20, args.trials):
                    worker = max(child.memory_info().rss for child in search.children())
                    print(f"after {done} trials: {worker / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
