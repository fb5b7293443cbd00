"""A model in fresh environments, against `predict` on the clips of its test part.

`onnx` exports the model, and runs the file where only onnxruntime, numpy and soundfile are
installed. `mlflow` pulls it, and lets `mlflow models serve` build its own environment with its
default manager, which needs pyenv. That server listens on loopback, and has no model hub, no
cache of one and no Eartune but the folder's. Both install packages, so they need a package index.

Usage: python benchmarks/portability.py {onnx,mlflow} MODEL (of whole clips at 16 kHz)
"""

import base64
import json
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
from processes import run

import eartune
from eartune.search.evaluation.parts import held_out_part

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from servers import Server, free_port

PLAIN_ONNX_RUNTIME = """
import json, sys, onnxruntime, soundfile
session = onnxruntime.InferenceSession(sys.argv[1])
clips = (soundfile.read(file, dtype="float32")[0] for file in sys.argv[2:])
print(json.dumps([session.run(None, {"audio": clip})[0].tolist() for clip in clips]))
"""


def megabytes(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return sum(path.stat().st_size for path in files) / 1e6


def through_onnx(model, files, folder):
    path = eartune.export(model, folder / "model.onnx").path
    python = folder / "environment" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", folder / "environment")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "onnxruntime",
        "numpy",
        "soundfile",
    )
    size = megabytes(folder / "environment")
    print(f"The file takes {path.stat().st_size / 1e6:.0f} MB, and the environment {size:.0f} MB.")
    return json.loads(run(python, "-I", "-c", PLAIN_ONNX_RUNTIME, path, *files))


def ask(port, file):
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/invocations",
        json.dumps({"inputs": [base64.b64encode(file.read_bytes()).decode()]}).encode(),
        {"Content-Type": "application/json"},
    )
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(request) as response:
        return json.load(response)["predictions"][0]


def through_mlflow(model, files, folder):
    pulled = eartune.pull(model.reference, folder / "model")
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", pulled]
    environment = {
        "MLFLOW_ENV_ROOT": str(folder / "environment"),
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "EARTUNE_CACHE": str(folder / "cache"),
        "HF_HOME": str(folder / "hub"),
        "HF_HUB_OFFLINE": "1",
        "PYTHONPATH": "",
    }
    log = folder / "server.log"
    with Server(log, *command, "--host", "127.0.0.1", "--port", port, **environment) as server:
        while "Uvicorn running" not in log.read_text():
            if server.process.poll() is not None:
                sys.exit(log.read_text()[-5000:])
            time.sleep(1)
        answers = [ask(port, Path(file)) for file in files]
    size = megabytes(folder / "environment")
    print(f"The folder takes {megabytes(pulled):.0f} MB, and the environment {size:.0f} MB.")
    return [[answer[name] for name in model.classes] for answer in answers]


def main(way, reference):
    model = eartune.load_model(reference)
    files = [clip.file for (clip,) in held_out_part(model).corpus.examples["clips"]]
    expected = model.predict(files)
    with tempfile.TemporaryDirectory() as folder:
        through = {"onnx": through_onnx, "mlflow": through_mlflow}[way]
        found = np.array(through(model, files, Path(folder)))
    same = np.count_nonzero(np.array(model.classes)[found.argmax(1)] == expected["label"])
    difference = np.abs(found - expected[model.classes].to_numpy()).max()
    print(f"{same} of {len(files)} labels are the same. Probabilities are within {difference:.1g}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
