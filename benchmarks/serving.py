"""How fast `eartune serve` answers: its throughput on all cores, and what its safeguards cost.

    python benchmarks/serving.py [MODEL_FOLDER ...] [--requests 200] [--turns 40]

Without a pulled model's folder, it first searches for an `embeddings` and a `compare` champion on
synthetic speech. Every request is one 3 s clip. It needs an idle Linux or Windows machine.

- Throughput: 8 clients ask a server that may use all cores, and one that is held to a single core.
- Safeguards: one client asks a server of the model, and in turn one of the same model without
  trimming and warnings. The clip is speech throughout, so trimming saves the extractor no work.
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
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import psutil
import soundfile
from processes import seconds, wait_until_idle

import eartune
from eartune.data_io.synthetic import addressee
from eartune.features.speech import speech_span
from eartune.search.registry.packaging import package

RATE = 16_000
CLIP_SECONDS = 3
CLIENTS = 8
DIRECT = build_opener(ProxyHandler({}))


def ask(url: str, wav: Path) -> dict:
    request = Request(f"{url}/invocations", wav.read_bytes(), {"Content-Type": "audio/wav"})
    with DIRECT.open(request) as reply:
        return json.load(reply)["predictions"][0]


@contextmanager
def serving(pulled: Path, *, one_core: bool) -> Iterator[str]:
    command = [sys.executable, "-m", "eartune", "serve", str(pulled), "--port=0", "--json"]
    with psutil.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            if one_core:
                # The server sizes its workers and threads by the cores that it may use.
                server.cpu_affinity(server.cpu_affinity()[:1])
            url = json.loads(server.stdout.readline())["url"]
            # It answers before all its workers have loaded the model.
            wait_until_idle(server)
            yield url
        finally:
            server.terminate()


def requests_per_second(url: str, clip: Path, requests: int, expected: dict) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        answers = list(clients.map(ask, [url] * requests, [clip] * requests))
    elapsed = time.perf_counter() - started
    found = [[answer[header] for header in expected] for answer in answers]
    np.testing.assert_allclose(found, [list(expected.values())] * requests, atol=1e-3)
    return requests / elapsed


def throughput(pulled: Path, clip: Path, requests: int) -> None:
    expected = eartune.load_model(pulled).predict(clip).select_dtypes(float).iloc[0].to_dict()
    rates = []
    for one_core in (True, False):
        with serving(pulled, one_core=one_core) as url:
            rates.append(requests_per_second(url, clip, requests, expected))
    cores = len(psutil.Process().cpu_affinity())
    print(
        f"  {CLIENTS} clients: {rates[0]:.1f} clips a second on one core, {rates[1]:.1f} on "
        f"{cores}, {rates[1] / rates[0]:.2f} times as many; all answers equal predict's"
    )


def without_safeguards(pulled: Path, folder: Path) -> Path:
    classifier = eartune.load_model(pulled).classifier
    frontend = classifier.frontend
    untrimmed = {name: frontend.sets[name] | {"trim": False} for name in frontend.audio_sets}
    frontend = frontend.model_copy(update={"sets": frontend.sets | untrimmed})
    package(replace(classifier, frontend=frontend, familiarity=None), folder)
    return folder


def safeguards(pulled: Path, clip: Path, turns: int, scratch: Path) -> None:
    plain = without_safeguards(pulled, Path(tempfile.mkdtemp(dir=scratch)))
    with serving(pulled, one_core=True) as full_url, serving(plain, one_core=True) as plain_url:
        # The servers take turns, so that a change in the machine's speed affects both alike.
        times = [[seconds(ask, url, clip) for url in (full_url, plain_url)] for _ in range(turns)]
    full, bare = 1000 * np.median(times, axis=0)
    print(
        f"  one client, one core: {full:.1f} ms with trimming and warnings, {bare:.1f} ms without, "
        f"{full / bare - 1:+.1%}"
    )


def champion(manifest: Path, features: str) -> Path:
    """The pulled winner of the first trials of a study such as `init` writes, unaugmented."""
    study = eartune.Study(
        name=features,
        task=features,
        corpora={"voices": {"manifest": manifest}},
        model="auto",
        features=features,
        extractors={features: {"normalise_level": True}},
        trials=3,
    )
    eartune.run_study(study)
    return eartune.pull(f"voices.{features}", manifest.parent / features)


def write_clip(wavs: list[Path], path: Path) -> None:
    pieces = []
    for wav in wavs:
        samples = soundfile.read(wav, dtype="float32")[0]
        pieces.append(samples[slice(*speech_span(samples, RATE))])
    soundfile.write(path, np.concatenate(pieces)[: CLIP_SECONDS * RATE], RATE)


def main(scratch: Path, models: list[Path], requests: int, turns: int) -> None:
    os.environ["EARTUNE_HOME"] = str(scratch / "home")
    manifest = addressee.write_corpus(scratch, speakers=6, clips=10)
    clip = scratch / "clip.wav"
    write_clip(sorted((scratch / "audio").iterdir())[:10], clip)
    for pulled in models or [champion(manifest, name) for name in ("embeddings", "compare")]:
        members = eartune.load_model(pulled).classifier.members
        families = ", ".join(sorted({member.family for member in members}))
        print(f"{pulled.name}: {len(members)} members ({families})")
        throughput(pulled, clip, requests)
        safeguards(pulled, clip, turns, scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="*")
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--turns", type=int, default=40)
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), **vars(parser.parse_args()))
