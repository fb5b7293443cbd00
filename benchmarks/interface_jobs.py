"""The jobs that interfaces.py times, each as a command and in Python, and their input files."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile
import yaml

import eartune

CORES = os.cpu_count()
CALL = Path(__file__).resolve().parents[1] / "tests/data_io/alignment/synthetic_call"
SEARCH = "optuna mlflow"
NETWORK = {"epochs": 4, "width": 32}
STUDIES = {
    "svm": {"model": "svm"},
    "dnn": {"model": "dnn"},
    "lstm": {"model": "lstm", "space": NETWORK},
    "sets": {"model": ["ridge", "svm"]},
    "two": {"model": "svm", "corpora": {name: {"manifest": f"{name}.csv"} for name in "ab"}},
}


class Job(NamedTuple):
    command: str
    call: Callable[[], object] | None
    libraries: str
    """Those whose import the job cannot avoid."""
    work: Callable[[], float] = lambda: 0.0
    """The rest of its floor in seconds, which is known once the command has run."""
    is_server: bool = False
    """A server is timed until its first reply."""


class Costs(NamedTuple):
    """The size of an input, and plain openSMILE's seconds for each of its parts."""

    clips: int
    per_clip: float
    windows: int
    per_window: float


def prepare(folder: Path, table: pd.DataFrame, speech: np.ndarray, rate: int, calls: int) -> None:
    """Write the inputs of all the jobs. The call to align is repeated `calls` times."""
    folder.mkdir(parents=True)
    table.to_csv(folder / "speech.csv", index=False)
    in_first_corpus = table["speaker"].isin(table["speaker"].unique()[::2])
    table[in_first_corpus].to_csv(folder / "a.csv", index=False)
    table[~in_first_corpus].to_csv(folder / "b.csv", index=False)
    for file, label in zip(table["file"], table["label"], strict=True):
        (folder / "folders" / label).mkdir(parents=True, exist_ok=True)
        (folder / "folders" / label / file.name).symlink_to(file)
    soundfile.write(folder / "clip.wav", speech[: 3 * rate], rate)
    soundfile.write(folder / "long.wav", speech, rate)
    for name, settings in STUDIES.items():
        study = {"task": "t", "corpora": {"speech": {"manifest": "speech.csv"}}}
        study |= {"features": "compare-lld" if name == "lstm" else "compare"}
        study |= {"trials": 4, "folds": 1, **settings}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(study))

    texts = pd.read_csv(CALL / "words.csv").groupby("speaker")["word"].agg(" ".join)
    turns = pd.DataFrame(
        (f"call{number}", speaker, text, CALL / f"{speaker}.flac")
        for number in range(calls)
        for speaker, text in texts.items()
    ).set_axis(["dialogue", "speaker", "text", "file"], axis=1)
    turns.drop(columns="file").to_csv(folder / "transcripts.csv", index=False)
    turns.drop(columns="text").to_csv(folder / "recordings.csv", index=False)


def jobs(costs: Costs) -> Iterator[Job]:
    """Every job, in an order in which each finds what it needs."""
    yield from _corpus_jobs(costs)
    yield from _search_jobs()
    yield from _model_jobs(costs)
    yield from _experiment_jobs()
    yield Job("cache", eartune.cached_sets, "pandas")


def _extraction(count: int, each: float) -> Callable[[], float]:
    return lambda: count * each / min(count, CORES)


def _corpus_jobs(costs: Costs) -> Iterator[Job]:
    yield Job("--help", None, "typer")
    yield Job(
        "import folders -o imported.csv",
        partial(eartune.import_corpus, "folders", "imported.csv"),
        "pandas",
    )
    yield Job(
        "init speech.csv --no-embeddings",
        partial(eartune.init, "speech.csv", embeddings=False),
        "pandas",
    )
    yield Job(
        "align transcripts.csv recordings.csv",
        partial(eartune.align, "transcripts.csv", "recordings.csv"),
        "pandas scipy",
    )
    yield Job(
        "extract svm.yaml",
        partial(eartune.extract, "svm.yaml"),
        "pandas",
        _extraction(costs.clips, costs.per_clip),
    )
    yield Job("check svm.yaml", partial(eartune.check, "svm.yaml"), "pandas sklearn")


def _search_jobs() -> Iterator[Job]:
    def training(study: str) -> float:
        return sum(trial.seconds for trial in eartune.list_trials(study)) / CORES

    for name, library in (("svm", "sklearn"), ("dnn", "keras"), ("lstm", "keras")):
        study = f"{name}.yaml"
        search = partial(eartune.run_study, study)
        yield Job(f"search {study}", search, f"{SEARCH} {library}", partial(training, study))
    yield Job("trials", eartune.list_trials, "optuna")
    yield Job("rerun svm/0", partial(eartune.rerun, "svm/0"), "optuna sklearn")
    yield Job("report svm.yaml", partial(eartune.report, "svm.yaml"), f"{SEARCH} matplotlib")
    yield Job("ui --port 0", partial(eartune.ui, port=0), "mlflow", is_server=True)
    yield Job("models", eartune.list_models, "mlflow")
    yield Job("promote speech.t/1", partial(eartune.promote, "speech.t/1"), "mlflow")
    yield Job("pull speech.t/1 svm", partial(eartune.pull, "speech.t/1", "svm"), "mlflow")
    yield Job("pull speech.t/3 lstm", partial(eartune.pull, "speech.t/3", "lstm"), "mlflow")


def _model_jobs(costs: Costs) -> Iterator[Job]:
    def predict(model: str, given: str) -> Callable[[], object]:
        return lambda: eartune.load_model(model).predict(given)

    one_clip = _extraction(1, costs.per_clip)
    yield Job("evaluate speech.t", partial(eartune.evaluate, "speech.t"), "mlflow")
    yield Job(
        "evaluate speech.t --conditions",
        partial(eartune.evaluate, "speech.t", conditions=True),
        "mlflow scipy",
        # A fifth of the clips are in the test part, and each is degraded in five ways.
        _extraction(costs.clips, costs.per_clip),
    )
    yield Job(
        "compare speech.t/2 speech.t/3",
        partial(eartune.compare, "speech.t/2", "speech.t/3"),
        "mlflow onnxruntime",
    )
    yield Job("predict svm clip.wav", predict("svm", "clip.wav"), "pandas", one_clip)
    yield Job("predict lstm clip.wav", predict("lstm", "clip.wav"), "pandas onnxruntime", one_clip)
    yield Job("predict svm speech.csv", predict("svm", "speech.csv"), "pandas")
    yield Job("predict svm --part test", partial(eartune.predict_part, "svm"), "pandas")
    yield Job(
        "predict svm long.wav --timeline",
        lambda: eartune.load_model("svm").timeline("long.wav"),
        "pandas",
        _extraction(costs.windows, costs.per_window),
    )
    serve = partial(eartune.serve, "svm", port=0)
    yield Job("serve svm --port 0", serve, "pandas", one_clip, is_server=True)
    yield Job("explain svm", partial(eartune.explain, "svm"), "pandas")
    yield Job("explain svm clip.wav", partial(eartune.explain, "svm", "clip.wav"), "pandas")
    yield Job(
        "adapt svm speech.csv --output adapted",
        partial(eartune.adapt, "svm", "speech.csv", output="adapted"),
        "pandas",
    )
    for name in ("svm", "lstm"):
        export = partial(eartune.export, name, f"{name}.onnx")
        yield Job(f"export {name} {name}.onnx", export, "pandas onnxruntime")


def _experiment_jobs() -> Iterator[Job]:
    def cells(kind: str) -> float:
        return pd.read_csv(Path(kind, "cells.csv"))["seconds"].sum() / CORES

    for kind, study, library, settings in (
        ("cross-validate", "svm.yaml", "sklearn", {"folds": 4}),
        ("cross-corpus", "two.yaml", "sklearn", {}),
        ("context", "lstm.yaml", "keras", {"folds": 2, "windows": "0.5,1", "schemes": "none"}),
        ("select-features", "svm.yaml", "sklearn", {"folds": 2, "step": 0.5}),
        ("ablation", "sets.yaml", "sklearn", {}),
    ):
        settings |= {"trials": 1, "output": kind}
        options = " ".join(f"--{name} {value}" for name, value in settings.items())
        yield Job(
            f"experiment {kind} {study} {options}",
            partial(eartune.run_experiment, kind, study, **settings),
            f"{SEARCH} {library} matplotlib",
            partial(cells, kind),
        )
