"""Time a warm load, split and check of a synthetic corpus, at one size and at ten times it.

    python benchmarks/check_scale.py [--rows 100000]

There is a file for each row and a speaker for each 100. A warm run reads no audio, so the files are
empty and the clip memory is filled with made-up facts. A new process is timed, imports included.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROWS_PER_SPEAKER = 100


def write_corpus(folder: Path, rows: int) -> None:
    from eartune.data_io.corpora.memory import ClipFacts, ClipMemory, clip_stamps
    from eartune.data_io.corpus import Clip

    random = np.random.default_rng(0)
    facts = {}
    with (folder / "manifest.csv").open("w") as manifest:
        print("file,label,speaker", file=manifest)
        for speaker in range(rows // ROWS_PER_SPEAKER):
            (folder / str(speaker)).mkdir()
            for number in range(ROWS_PER_SPEAKER):
                file = f"{folder}/{speaker}/{number}.wav"
                os.close(os.open(file, os.O_CREAT))
                print(f"{speaker}/{number}.wav,c{number % 5},s{speaker}", file=manifest)
                seconds = 1 + 5 * random.random()
                level = -20 - 10 * random.random()
                (stamp,) = clip_stamps([Clip(file)])
                facts[stamp] = ClipFacts(stamp.hex(), seconds, level, 0, 16000)
    ClipMemory(folder / "memory").remember(facts)


def check(folder: Path) -> None:
    started = time.perf_counter()
    from eartune.data_io.checks.description import describe
    from eartune.data_io.checks.findings import check_corpora
    from eartune.data_io.corpora.sources import CorpusSource, load_corpus
    from eartune.data_io.splits.parts import SplitMemory, split_corpora

    source = CorpusSource(manifest=folder / "manifest.csv")
    corpus = load_corpus("synthetic", source, folder / "memory")
    (split,) = split_corpora([corpus], [source], [SplitMemory()])
    check_corpora([corpus], [split], fold_count=1)
    describe(corpus, split)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak >> (20 if sys.platform == "darwin" else 10)
    wall = time.perf_counter() - started
    cpu = time.process_time()
    print(f"{len(corpus):>9,} rows  {wall:6.1f} s wall  {cpu:6.1f} s CPU  {megabytes:5} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--check", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.check:
        return check(arguments.check)
    for rows in (arguments.rows, 10 * arguments.rows):
        with tempfile.TemporaryDirectory() as folder:
            write_corpus(Path(folder).resolve(), rows)
            subprocess.run([sys.executable, __file__, "--check", folder], check=True)


if __name__ == "__main__":
    main()
