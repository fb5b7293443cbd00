"""Commands through the CLI and through Python, and the server, beside what each cannot avoid.

Usage: python benchmarks/interfaces.py MANIFEST

MANIFEST has `file`, `label` and `speaker`. It is used whole, and cut to a tenth. A command runs in
a new process; Python runs in this one, which has its libraries imported. Each has a home and a
cache of its own. The floor is the CLI's: importing the libraries that the job needs, plus plain
openSMILE's time for its clips and its trials' own training time, both spread over the cores.
"""

import argparse
import importlib
import os
import sys
import tempfile
from contextlib import chdir, redirect_stderr
from functools import cache, partial
from pathlib import Path

import numpy as np
import opensmile
import pandas as pd
import soundfile
import yaml
from processes import run, seconds
from serving import ask

import eartune

CORES, TRIALS = os.cpu_count(), 6
LIBRARIES = {
    "typer": "typer",
    "pandas": "pandas",
    "sklearn": "sklearn.svm",
    "optuna": "optuna.storages._rdb.models",
    "mlflow": "mlflow.store.tracking.sqlalchemy_store",
    "keras": "keras",
    "matplotlib": "matplotlib.figure",
}
SEARCH = "optuna mlflow"


@cache
def import_seconds(libraries):
    modules = ", ".join(LIBRARIES[name] for name in libraries.split())
    return seconds(run, sys.executable, "-c", f"import os, {modules}; os._exit(0)")


def smile_seconds(signals):
    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016)
    smile.process_signal(*signals[0])
    return seconds(lambda: [smile(*signal) for signal in signals]) / len(signals)


def jobs(clips, per_clip, windows, per_window):
    """A command, the same in Python, the libraries that it needs, and the rest of its floor."""

    def trained(study):
        return lambda: sum(trial.seconds for trial in eartune.list_trials(study)) / CORES

    def extracted(count, each):
        return lambda: count * each / min(count, CORES)

    yield "--help", None, "typer", None
    yield (
        "import folders -o imported.csv",
        lambda: eartune.import_corpus("folders", "imported.csv"),
        "pandas",
        None,
    )
    yield (
        "init speech.csv --no-embeddings",
        lambda: eartune.init("speech.csv", embeddings=False),
        "pandas",
        None,
    )
    yield (
        "extract svm.yaml",
        lambda: eartune.extract("svm.yaml"),
        "pandas",
        extracted(clips, per_clip),
    )
    yield "check svm.yaml", lambda: eartune.check("svm.yaml"), "pandas sklearn", None
    for model, library in (("svm", "sklearn"), ("dnn", "keras"), ("lstm", "keras")):
        study = f"{model}.yaml"
        search = partial(eartune.run_study, study)
        yield f"search {study}", search, f"{SEARCH} {library}", trained(study)
    yield "trials", eartune.list_trials, "optuna", None
    yield "models", eartune.list_models, "mlflow", None
    yield "promote speech.t/1", lambda: eartune.promote("speech.t/1"), "mlflow", None
    yield "pull speech.t pulled", lambda: eartune.pull("speech.t", "pulled"), "mlflow", None
    yield "evaluate speech.t", lambda: eartune.evaluate("speech.t"), "mlflow", None
    yield (
        "compare speech.t/2 speech.t/3",
        lambda: eartune.compare("speech.t/2", "speech.t/3"),
        "mlflow keras",
        None,
    )
    yield (
        "predict pulled clip.wav",
        lambda: eartune.load_model("pulled").predict("clip.wav"),
        "pandas",
        extracted(1, per_clip),
    )
    yield (
        "predict pulled speech.csv",
        lambda: eartune.load_model("pulled").predict("speech.csv"),
        "pandas",
        None,
    )
    yield (
        "predict pulled long.wav --timeline",
        lambda: eartune.load_model("pulled").timeline("long.wav"),
        "pandas",
        extracted(windows, per_window),
    )
    yield "rerun svm/0", lambda: eartune.rerun("svm/0"), "optuna sklearn", None
    yield "report svm.yaml", lambda: eartune.report("svm.yaml"), f"{SEARCH} matplotlib", None
    yield (
        "experiment cross-validate svm.yaml --folds 4",
        lambda: eartune.run_experiment("cross-validate", "svm.yaml", folds=4),
        f"{SEARCH} sklearn matplotlib",
        lambda: pd.read_csv(next(Path().rglob("cells.csv")))["seconds"].sum() / CORES,
    )
    yield "cache", eartune.cached_sets, "pandas", None


def prepare(folder, table, speech, rate):
    folder.mkdir(parents=True)
    table.to_csv(folder / "speech.csv", index=False)
    for file, label in zip(table["file"], table["label"], strict=True):
        (folder / "folders" / label).mkdir(parents=True, exist_ok=True)
        (folder / "folders" / label / file.name).symlink_to(file)
    soundfile.write(folder / "clip.wav", speech[: 3 * rate], rate)
    soundfile.write(folder / "long.wav", speech, rate)
    for model, space in (("svm", {}), ("dnn", {}), ("lstm", {"epochs": 4, "width": 32})):
        study = {"task": "t", "corpora": {"speech": {"manifest": "speech.csv"}}, "folds": 1}
        study |= {"model": model, "trials": TRIALS, "space": space}
        (folder / f"{model}.yaml").write_text(yaml.safe_dump(study))


def measure(root, table):
    # A quarter of the clips, end to end, make the long recording.
    signals = [soundfile.read(file, dtype="float32") for file in table["file"][::4]]
    speech, rate = np.concatenate([signal for signal, _ in signals]), signals[0][1]
    per_window = smile_seconds([(speech[: 3 * rate], rate)] * 5)
    listed = jobs(len(table), smile_seconds(signals[:20]), len(speech) // (3 * rate), per_window)
    for interface in ("cli", "python"):
        prepare(root / interface, table, speech, rate)
    print(f"\n{len(table)} clips: seconds by the CLI, by Python, and at the floor")
    for command, call, libraries, work in listed:
        with chdir(root / "cli"):
            times = [seconds(run, sys.executable, "-m", "eartune", *command.split())]
            floor = import_seconds(libraries) + (work() if work else 0)
        with chdir(root / "python"), Path("log").open("a") as log, redirect_stderr(log):
            times += [seconds(call) if call else np.nan, floor]
        print(f"{command:48}", *(f"{own:6.2f}" for own in times), flush=True)
    with chdir(root / "python"), eartune.serve("pulled") as url:
        served = np.median([seconds(ask, url, Path("clip.wav")) for _ in range(20)])
    print(f"served, a 3 s clip: {1000 * served:.0f} ms; openSMILE: {1000 * per_window:.0f} ms")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("manifest", type=Path)
    manifest = parser.parse_args().manifest.resolve()
    table = pd.read_csv(manifest, dtype=str)
    table["file"] = [manifest.parent / file for file in table["file"]]
    os.environ |= {"EARTUNE_HOME": "home", "EARTUNE_CACHE": "cache"}
    for name in dir(eartune):
        getattr(eartune, name)
    for module in (*LIBRARIES.values(), "eartune.models.networks.training"):
        importlib.import_module(module)
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder, "small"), table[::10])
        measure(Path(folder, "large"), table)


if __name__ == "__main__":
    main()
