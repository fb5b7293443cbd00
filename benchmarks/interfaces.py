"""Every command through the CLI and through Python: its time, its memory, and its floor.

    python benchmarks/interfaces.py MANIFEST [--sizes small large] [--only WORD ...]

MANIFEST has `file`, `label` and `speaker`. It is used whole, and cut to a tenth. A command runs in
a new process; Python runs in this one, which has its libraries imported. Each has a home and a
cache of its own. `--only` times the commands that hold one of the words, after the few that they
need. `demo` is left out, since it has no input and is a `search` and an `evaluate`.

Memory is the peak of the job's processes together, its workers included. For Python, it is the
growth over what this process held before. The floor is the CLI's: importing the libraries that the
job needs, plus plain openSMILE's time for its clips and its trials' own training time, both spread
over the cores.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import chdir, redirect_stderr
from functools import cache
from pathlib import Path

import numpy as np
import opensmile
import pandas as pd
import soundfile
from interface_jobs import Costs, Job, jobs, prepare
from processes import memory_samples, run, seconds
from serving import DIRECT

import eartune

LIBRARIES = {
    "typer": "typer",
    "pandas": "pandas",
    "scipy": "scipy.signal",
    "sklearn": "sklearn.svm",
    "optuna": "optuna.storages._rdb.models",
    "mlflow": "mlflow.store.tracking.sqlalchemy_store",
    "keras": "keras",
    "onnxruntime": "onnxruntime",
    "matplotlib": "matplotlib.figure",
}
SIZES = {"small": 10, "large": 1}
"""For each size, the step between the manifest's rows that it takes."""
NEEDED_BY_OTHERS = ("search", "pull")
HEADERS = ("CLI s", "MB", "Python s", "MB", "floor s")


@cache
def import_seconds(libraries: str) -> float:
    modules = ", ".join(LIBRARIES[name] for name in libraries.split())
    return seconds(run, sys.executable, "-c", f"import os, {modules}; os._exit(0)")


def smile_seconds(signals: Sequence[tuple[np.ndarray, int]]) -> float:
    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016)
    smile.process_signal(*signals[0])
    return seconds(lambda: [smile(*signal) for signal in signals]) / len(signals)


def seconds_by_cli(job: Job) -> float:
    command = [sys.executable, "-m", "eartune", *job.command.split()]
    if not job.is_server:
        return seconds(run, *command)
    started = time.perf_counter()
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as server:
        try:
            DIRECT.open(json.loads(server.stdout.readline())["url"] + "/health").close()
            return time.perf_counter() - started
        finally:
            server.terminate()


def seconds_by_python(job: Job) -> float:
    if not job.is_server:
        return seconds(job.call)
    started = time.perf_counter()
    with job.call() as url:
        DIRECT.open(f"{url}/health").close()
        return time.perf_counter() - started


def with_memory(timed: Callable[[Job], float], job: Job, *, is_here: bool) -> list[float]:
    """The job's seconds, and by how many MB it made this process or its children grow."""
    with memory_samples(with_parent=is_here) as totals:
        elapsed = timed(job)
    return [elapsed, max(totals) - totals[0]]


def row_of(job: Job, root: Path) -> str:
    with chdir(root / "cli"):
        figures = with_memory(seconds_by_cli, job, is_here=False)
        floor = import_seconds(job.libraries) + job.work()
    with chdir(root / "python"), Path("log").open("a") as log, redirect_stderr(log):
        figures += with_memory(seconds_by_python, job, is_here=True) if job.call else [np.nan] * 2
    return "{:9.2f}{:9.0f}{:9.2f}{:9.0f}{:9.2f}".format(*figures, floor)


def measure(root: Path, table: pd.DataFrame, calls: int, only: Sequence[str]) -> int:
    """Print a row for each job, and return how many failed."""
    # A quarter of the clips, end to end, make the long recording.
    signals = [soundfile.read(file, dtype="float32") for file in table["file"][::4]]
    speech = np.concatenate([samples for samples, _ in signals])
    rate = signals[0][1]
    costs = Costs(
        clips=len(table),
        per_clip=smile_seconds(signals[:20]),
        windows=len(speech) // (3 * rate),
        per_window=smile_seconds([(speech[: 3 * rate], rate)] * 5),
    )
    for interface in ("cli", "python"):
        prepare(root / interface, table, speech, rate, calls)
    title = f"{len(table)} clips, {len(speech) / rate:.0f} s recording, {calls} calls"
    print(f"\n{title:42}", *(f"{header:>8}" for header in HEADERS))
    failures = 0
    for job in jobs(costs):
        if only and not any(word in job.command for word in (*only, *NEEDED_BY_OTHERS)):
            continue
        try:
            row = row_of(job, root)
        except (Exception, SystemExit) as error:
            # The other jobs' figures are still worth the wait.
            row = f" FAILED: {error!r}"
            failures += 1
        print(f"{job.command[:42]:42}{row}", flush=True)
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", nargs="+", default=[])
    arguments = parser.parse_args()
    manifest = arguments.manifest.resolve()
    table = pd.read_csv(manifest, dtype=str)
    table["file"] = [manifest.parent / file for file in table["file"]]
    os.environ |= {"EARTUNE_HOME": "home", "EARTUNE_CACHE": "cache"}
    for name in dir(eartune):
        getattr(eartune, name)
    for module in (*LIBRARIES.values(), "eartune.models.networks.training"):
        importlib.import_module(module)
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for size in arguments.sizes:
            step = SIZES[size]
            failures += measure(Path(folder, size), table[::step], 10 // step, arguments.only)
    sys.exit(f"{failures} jobs failed" if failures else 0)


if __name__ == "__main__":
    main()
