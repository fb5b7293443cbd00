"""A cold Eartune study beside Nkululeko and autrainer, on the same cores.

Usage: python benchmarks/peers.py EMODB_MANIFEST PEERS_BIN [--splits 0 1 2]
       python benchmarks/peers.py MANIFEST PEERS_BIN --target COLUMN

The first form classifies EmoDB and scores UAR. The second predicts a number and scores CCC, on
seeded splits of the speakers. `--target` names a column of the manifest, or else a `scale` in the
`ratings.csv` beside it.

PEERS_BIN is the `bin` folder of an environment that is made as follows:

    python -m venv peers
    peers/bin/pip install torch==2.9.1 torchvision==0.24.1 'torchaudio==2.9.*' \\
        'nkululeko==1.14.*' 'autrainer[opensmile]==0.10.*'

Each tool extracts ComParE functionals, and trains nine networks of two hidden layers for up to 30
epochs. All extract on every core. autrainer logs to no MLflow, and keeps no checkpoint of each
epoch. Run it on an idle machine.
"""

import argparse
import configparser
import json
import os
import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile
import yaml
from processes import run, seconds
from study_speed import SPLITS, timed

RATES = [1e-4, 1e-3, 1e-2]
WIDTHS = [64, 128, 256]
TRIALS = len(RATES) * len(WIDTHS)
EPOCHS = 30
BATCH = 32
DROPOUT = 0.2


class Job(NamedTuple):
    """What each tool is given."""

    audio: Path
    table: pd.DataFrame
    """With a `file` in the folder `audio`, a `speaker`'s number, a `label` and a `part`."""
    is_regression: bool
    epochs: int

    @property
    def metric(self):
        return "ccc" if self.is_regression else "uar"

    def speakers(self, part):
        return sorted(set(self.table.loc[self.table["part"] == part, "speaker"].tolist()))

    def write_manifest(self, path, label="label"):
        table = self.table.assign(file=[self.audio / file for file in self.table["file"]])
        table[["file", "speaker", "label"]].rename(columns={"label": label}).to_csv(
            path, index=False
        )


class Result(NamedTuple):
    wall_seconds: float
    test_score: float


def nkululeko(job, folder, peers):
    target = "rating" if job.is_regression else "emotion"
    model = "mlp_reg" if job.is_regression else "mlp"
    job.write_manifest(folder / "speech.csv", label=target)
    settings = configparser.ConfigParser()
    settings.read_dict(
        {
            "EXP": {"root": folder, "name": "out", "epochs": job.epochs, "traindevtest": True},
            "DATA": {
                "databases": ["speech"],
                "target": target,
                "speech": folder / "speech.csv",
                "speech.type": "csv",
                "speech.split_strategy": "speakers_stated",
                "speech.dev": job.speakers("dev"),
                "speech.test": job.speakers("test"),
            },
            "FEATS": {"type": ["os"], "set": "ComParE_2016", "scale": "standard"},
            "MODEL": {"type": model, "device": "cpu", "drop": DROPOUT, "n_jobs": os.cpu_count()},
            "OPTIM": {
                "model": "mlp",
                "metric": job.metric,
                "nlayers": [2],
                "nnodes": WIDTHS,
                "lr": RATES,
                "bs": [BATCH],
            },
        }
    )
    if job.is_regression:
        median = float(job.table["label"].median())
        settings.read_dict(
            {
                "EXP": {"type": "regression"},
                # It needs these bins for its plots. They play no part in training.
                "DATA": {"labels": ["low", "high"], "bins": [-1e6, median, 1e6]},
                "MODEL": {"measure": "ccc", "loss": "1-ccc"},
            }
        )
    with (folder / "optim.ini").open("w") as file:
        settings.write(file)
    wall = seconds(
        run, peers / "python", "-m", "nkululeko.optim", "--config", "optim.ini", cwd=folder
    )
    scores = pd.read_csv(folder / "out" / "optimization_results_mlp.csv")["score"]
    assert len(scores) == TRIALS
    # It picks its winner by the test score, which flatters it.
    return Result(wall, scores.max())


def autrainer_dataset(job):
    if job.is_regression:
        kind, criterion = "Regression", "MSELoss"
    else:
        kind, criterion = "Classification", "BalancedCrossEntropyLoss"
    metric = f"autrainer.metrics.{job.metric.upper()}"
    return {
        "id": "Speech",
        "_target_": f"autrainer.datasets.Base{kind}Dataset",
        "path": "data",
        "index_column": "file",
        "target_column": "label",
        "features_subdir": "ComParE_2016",
        "file_type": "npy",
        "file_handler": "autrainer.datasets.utils.NumpyFileHandler",
        "criterion": f"autrainer.criterions.{criterion}",
        "metrics": [metric],
        "tracking_metric": metric,
        "transform": {"type": "tabular", "base": ["autrainer.transforms.Standardizer"]},
    }


def autrainer(job, folder, peers):
    (folder / "data").mkdir()
    (folder / "data" / "default").symlink_to(job.audio)
    for part, rows in job.table.groupby("part"):
        rows.to_csv(folder / "data" / f"{part}.csv", index=False)
    sweep = {
        "+seed": 1,
        "+batch_size": BATCH,
        "+learning_rate": ",".join(map(str, RATES)),
        "dataset": "Speech",
        "model": ",".join(f"Wide{width}" for width in WIDTHS),
        "optimizer": "Adam",
    }
    files = {
        "config": {
            "defaults": ["_autrainer_", "_self_"],
            "results_dir": "results",
            "experiment_id": "out",
            "device": "cpu",
            "iterations": job.epochs,
            "save_frequency": job.epochs,
            "progress_bar": False,
            "hydra": {"sweeper": {"params": sweep}},
        },
        "dataset/Speech": autrainer_dataset(job),
    }
    for width in WIDTHS:
        files[f"model/Wide{width}"] = {
            "id": f"Wide{width}",
            "_target_": "autrainer.models.FFNN",
            "input_size": 6373,
            "hidden_size": width,
            "num_layers": 3,
            "dropout": DROPOUT,
            "transform": {"type": "tabular"},
        }
    for name, content in files.items():
        path = folder / "conf" / f"{name}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(content, sort_keys=False))
    wall = seconds(run, peers / "autrainer", "preprocess", "-n", os.cpu_count(), cwd=folder)
    wall += seconds(run, peers / "autrainer", "train", cwd=folder)

    def score(path):
        return yaml.safe_load(path.read_text())[job.metric]["all"]

    dev_results = sorted(folder.glob("results/out/training/*/_best/dev.yaml"))
    assert len(dev_results) == TRIALS, "autrainer's loss is NaN if any feature is constant"
    best_run = max(dev_results, key=score).parents[1]
    return Result(wall, score(best_run / "_test" / "test_holistic.yaml"))


def eartune(job, folder, peers):
    job.write_manifest(folder / "speech.csv")
    corpus = {"manifest": "speech.csv", "dev": job.speakers("dev"), "test": job.speakers("test")}
    study = {
        "task": "target",
        "kind": "regression" if job.is_regression else "classification",
        "corpora": {"speech": corpus},
        "model": "dnn",
        "trials": TRIALS,
        "space": {
            "learning_rate": RATES,
            "width": WIDTHS,
            "depth": 2,
            "same_width": True,
            "epochs": job.epochs,
            "batch_size": BATCH,
            "dropout": DROPOUT,
        },
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    places = {"EARTUNE_HOME": str(folder / "home"), "EARTUNE_CACHE": str(folder / "cache")}
    _, times = timed("-m", "eartune", "search", folder / "study.yaml", "--json", **places)
    scores, _ = timed("-m", "eartune", "evaluate", "speech.target", "--json", **places)
    return Result(times["wall_s"], scores[job.metric])


def rated_clips(manifest, target, audio):
    """The manifest with `target` as its label, and its clips as WAV, which every tool reads."""
    table = pd.read_csv(manifest)
    if target in table:
        labels = table[target]
    else:
        ratings = pd.read_csv(manifest.with_name("ratings.csv"))
        means = ratings[ratings["scale"] == target].groupby("file")["rating"].mean()
        labels = table["file"].map(means)
    files = [f"{number}.wav" for number in range(len(table))]
    for source, file in zip(table["file"], files, strict=True):
        soundfile.write(audio / file, *soundfile.read(manifest.parent / source))
    speakers = pd.factorize(table["speaker"], sort=True)[0]
    return pd.DataFrame({"file": files, "speaker": speakers, "label": labels}).dropna()


def drawn_speakers(table, seed):
    """A fifth of the speakers for dev, and another fifth for the test."""
    shuffled = np.random.default_rng(seed).permutation(table["speaker"].unique())
    return np.array_split(shuffled, 5)[:2]


def jobs(args, scratch):
    """A job for each of the splits."""
    if args.target:
        audio = scratch
        table = rated_clips(args.manifest, args.target, audio)
    else:
        audio = args.manifest.resolve().parent
        table = pd.read_csv(args.manifest)
    for split in args.splits:
        if args.target:
            dev, test = drawn_speakers(table, split)
        else:
            dev, test = (map(int, names.split(",")) for names in SPLITS["emodb"][split])
        part_of_speaker = dict.fromkeys(dev, "dev") | dict.fromkeys(test, "test")
        parts = table["speaker"].map(part_of_speaker).fillna("train")
        yield Job(audio, table.assign(part=parts), bool(args.target), args.epochs)


def main():
    tools = {tool.__name__: tool for tool in (eartune, nkululeko, autrainer)}
    parser = argparse.ArgumentParser()
    parser.add_argument("manifest", type=Path)
    parser.add_argument("peers", type=lambda path: Path(path).absolute())
    parser.add_argument("--target")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2], choices=range(3))
    parser.add_argument("--tools", nargs="+", default=list(tools), choices=tools)
    args = parser.parse_args()
    results = {name: [] for name in args.tools}
    with tempfile.TemporaryDirectory() as scratch:
        for split, job in zip(args.splits, jobs(args, Path(scratch)), strict=True):
            for name in args.tools:
                with tempfile.TemporaryDirectory() as folder:
                    wall, score = tools[name](job, Path(folder), args.peers)
                results[name].append((wall, score))
                print(f"{name}, split {split}: {wall:.1f} s, {score:.3f}", flush=True)
    for name, of_tool in results.items():
        wall, score = map(fmean, zip(*of_tool, strict=True))
        print(f"{name}: {wall:.1f} s, test {job.metric.upper()} {score:.3f}")


if __name__ == "__main__":
    main()
