"""Time `eartune serve` and `eartune predict` on an `svm` and an `lstm`, with synthetic speech.

    python benchmarks/serving.py [--requests 1000] [--minutes 25]

A warm 3 s clip may cost 1.5 times its feature extraction plus 20 ms. Each model has five members.
Requests and extractions take turns, so that a busy machine slows both alike. The server's
throughput is measured with one worker and with all, which needs an otherwise idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import loky
import numpy as np
import psutil
import soundfile
from processes import watch

import eartune
from eartune.data_io.synthetic import addressee
from eartune.features.extraction import features_of_signals

RATE = 16_000
TURNS = 40
CLIENTS = 8
# The server answers before all its workers have loaded the model.
SETTLING_SECONDS = 15
EARTUNE = [sys.executable, "-m", "eartune"]
DIRECT = build_opener(ProxyHandler({}))


def ask(url: str, wav: Path) -> dict:
    request = Request(f"{url}/invocations", wav.read_bytes(), {"Content-Type": "audio/wav"})
    with DIRECT.open(request) as reply:
        return json.load(reply)["predictions"][0]


@contextmanager
def serving(pulled: Path, workers: int) -> Iterator[tuple[str, psutil.Process]]:
    words = [*EARTUNE, "serve", str(pulled), "--port=0", f"--workers={workers}", "--json"]
    with psutil.Popen(words, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            if workers > 1:
                time.sleep(SETTLING_SECONDS)
            yield url, server
        finally:
            server.terminate()


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def latency(url: str, server: psutil.Process, model: eartune.Model, clip: Path) -> None:
    signal = soundfile.read(clip, dtype="float32")
    features_of_signals([signal], model.classifier.frontend)
    walls = []
    extraction_cpu = 0.0
    server_cpu_before = cpu_seconds(server)
    for _ in range(TURNS):
        start = time.perf_counter()
        cpu_before = time.process_time()
        features_of_signals([signal], model.classifier.frontend)
        extraction_cpu += time.process_time() - cpu_before
        middle = time.perf_counter()
        ask(url, clip)
        walls.append((middle - start, time.perf_counter() - middle))
    cpus = np.array([extraction_cpu, cpu_seconds(server) - server_cpu_before]) / TURNS
    for clock, seconds in (("median wall", np.median(walls, axis=0)), ("mean CPU", cpus)):
        extraction, request = 1000 * seconds
        print(
            f"  {clock}: extraction {extraction:.0f} ms, request {request:.0f} ms, "
            f"limit {1.5 * extraction + 20:.0f} ms"
        )


def load(url: str, model: eartune.Model, wavs: list[Path], requests: int) -> None:
    expected = model.predict(wavs)["human"].to_numpy()

    def error(number: int) -> float:
        with suppress(OSError):
            return abs(ask(url, wavs[number % len(wavs)])["human"] - expected[number % len(wavs)])
        return np.nan

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        errors = np.array(list(clients.map(error, range(requests))))
    rate = requests / (time.perf_counter() - start)
    print(
        f"  {np.isfinite(errors).sum()} of {requests} requests from {CLIENTS} clients succeeded, "
        f"{rate:.1f} a second, within {np.nanmax(errors):.0e} of predict"
    )


def command(what: str, *words: object) -> None:
    """The CPU time and peak memory of the command's own process and of its workers."""
    start = time.perf_counter()
    process = psutil.Popen([*EARTUNE, *map(str, words)], stdout=subprocess.DEVNULL)
    cpu, peak = watch(process)
    print(
        f"{what}: status {process.returncode}, {time.perf_counter() - start:.1f} s wall, "
        f"{sum(cpu.values()):.1f} s CPU, {peak[process.pid]:.0f} MB, {sum(peak.values()):.0f} MB "
        "with workers"
    )


def main(folder: Path, requests: int, minutes: float) -> None:
    os.environ |= {"EARTUNE_HOME": str(folder / "home"), "EARTUNE_CACHE": str(folder / "cache")}
    manifest = addressee.write_corpus(folder, speakers=6, clips=10)
    wavs = sorted((folder / "audio").iterdir())
    speech = np.concatenate([soundfile.read(wav, dtype="int16")[0] for wav in wavs])
    soundfile.write(clip := folder / "clip.wav", speech[: 3 * RATE], RATE)
    for family, space in (("svm", {}), ("lstm", {"width": 128, "epochs": 2})):
        corpora = {"voices": {"manifest": manifest}}
        study = eartune.Study(
            name=family, task=family, corpora=corpora, model=family, space=space, trials=1, folds=5
        )
        eartune.run_study(study, workers=1)
        model = eartune.load_model(pulled := eartune.pull(f"voices.{family}", folder / family))
        for workers in (1, loky.cpu_count()):
            print(f"{family}, {len(model.classifier.members)} members, {workers} workers")
            with serving(pulled, workers) as (url, server):
                latency(url, server, model, clip)
                load(url, model, wavs, requests)
    command("one clip, svm", "predict", folder / "svm", clip)
    for length in (minutes / 10, minutes):
        soundfile.write(folder / "long.wav", np.resize(speech, int(length * 60 * RATE)), RATE)
        options = ["--timeline", "--output", folder / f"{length}.csv"]
        command(
            f"timeline, {length:g} min", "predict", folder / "svm", folder / "long.wav", *options
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--minutes", type=float, default=25)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
