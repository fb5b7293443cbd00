"""A cold Eartune study beside Nkululeko and autrainer, on the same cores.

Usage: python benchmarks/peers.py EMODB_MANIFEST PEERS_BIN [--splits 0 1 2]

PEERS_BIN is the `bin` folder of an environment with `nkululeko` and `autrainer[opensmile]`. Each
tool extracts ComParE functionals, and trains nine networks of two hidden layers for up to 30
epochs. All extract on every core. autrainer logs to no MLflow, and keeps no checkpoint of each
epoch. Run it on an idle machine.
"""

import argparse
import configparser
import os
import tempfile
from pathlib import Path
from statistics import fmean

import pandas as pd
import yaml
from processes import run, seconds
from study_speed import SPLITS, cold_study

RATES, WIDTHS, EPOCHS, BATCH, DROPOUT = [1e-4, 1e-3, 1e-2], [64, 128, 256], 30, 32, 0.2


def nkululeko(args, folder, dev, test):
    table = pd.read_csv(args.manifest).rename(columns={"label": "emotion"})
    table["file"] = [args.manifest.resolve().parent / file for file in table["file"]]
    table.to_csv(folder / "speech.csv", index=False)
    settings = configparser.ConfigParser()
    settings.read_dict(
        {
            "EXP": {"root": folder, "name": "out", "epochs": EPOCHS, "traindevtest": True},
            "DATA": {
                "databases": ["speech"],
                "target": "emotion",
                "speech": folder / "speech.csv",
                "speech.type": "csv",
                "speech.split_strategy": "speakers_stated",
                "speech.dev": list(map(int, dev.split(","))),  # it reads 03 as 3
                "speech.test": list(map(int, test.split(","))),
            },
            "FEATS": {"type": ["os"], "set": "ComParE_2016", "scale": "standard"},
            "MODEL": {"type": "mlp", "device": "cpu", "drop": DROPOUT, "n_jobs": os.cpu_count()},
            "OPTIM": {
                "model": "mlp",
                "metric": "uar",
                "nlayers": [2],
                "nnodes": WIDTHS,
                "lr": RATES,
                "bs": [BATCH],
            },
        }
    )
    with (folder / "optim.ini").open("w") as file:
        settings.write(file)
    wall = seconds(
        run, args.peers / "python", "-m", "nkululeko.optim", "--config", "optim.ini", cwd=folder
    )
    scores = pd.read_csv(folder / "out" / "optimization_results_mlp.csv")["score"]
    assert len(scores) == len(RATES) * len(WIDTHS)
    # It picks its winner by the test score, which flatters it.
    return {"wall_s": wall, "test_uar": scores.max()}


def autrainer(args, folder, dev, test):
    table = pd.read_csv(args.manifest, dtype=str)
    (folder / "data").mkdir()
    (folder / "data" / "default").symlink_to(args.manifest.resolve().parent)
    parts = dict.fromkeys(dev.split(","), "dev") | dict.fromkeys(test.split(","), "test")
    for part, rows in table.groupby(table["speaker"].map(parts).fillna("train")):
        rows.to_csv(folder / "data" / f"{part}.csv", index=False)
    sweep = {"+seed": 1, "+batch_size": BATCH, "+learning_rate": ",".join(map(str, RATES))}
    sweep |= {"dataset": "Speech", "model": ",".join(f"Wide{width}" for width in WIDTHS)}
    files = {
        "config": {
            "defaults": ["_autrainer_", "_self_"],
            "results_dir": "results",
            "experiment_id": "out",
            "device": "cpu",
            "iterations": EPOCHS,
            "save_frequency": EPOCHS,
            "progress_bar": False,
            "hydra": {"sweeper": {"params": sweep | {"optimizer": "Adam"}}},
        },
        "dataset/Speech": {
            "id": "Speech",
            "_target_": "autrainer.datasets.BaseClassificationDataset",
            "path": "data",
            "index_column": "file",
            "target_column": "label",
            "features_subdir": "ComParE_2016",
            "file_type": "npy",
            "file_handler": "autrainer.datasets.utils.NumpyFileHandler",
            "criterion": "autrainer.criterions.BalancedCrossEntropyLoss",
            "metrics": ["autrainer.metrics.UAR"],
            "tracking_metric": "autrainer.metrics.UAR",
            "transform": {"type": "tabular", "base": ["autrainer.transforms.Standardizer"]},
        },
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
        (path := folder / "conf" / f"{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(content, sort_keys=False))
    wall = seconds(run, args.peers / "autrainer", "preprocess", "-n", os.cpu_count(), cwd=folder)
    wall += seconds(run, args.peers / "autrainer", "train", cwd=folder)

    def uar(path):
        return yaml.safe_load(path.read_text())["uar"]["all"]

    runs = [
        path.parents[1] for path in sorted(folder.glob("results/out/training/*/_best/dev.yaml"))
    ]
    assert len(runs) == len(RATES) * len(WIDTHS)
    best = max(runs, key=lambda own: uar(own / "_best" / "dev.yaml"))
    return {"wall_s": wall, "test_uar": uar(best / "_test" / "test_holistic.yaml")}


def eartune(args, folder, dev, test):
    space = {"learning_rate": RATES, "width": WIDTHS, "depth": 2, "same_width": True}
    space |= {"epochs": EPOCHS, "batch_size": BATCH, "dropout": DROPOUT}
    settings = {"model": "dnn", "trials": len(RATES) * len(WIDTHS), "space": space}
    return cold_study(args.manifest, dev, test, settings)


def main():
    tools = {tool.__name__: tool for tool in (eartune, nkululeko, autrainer)}
    parser = argparse.ArgumentParser()
    parser.add_argument("manifest", type=Path)
    parser.add_argument("peers", type=lambda path: Path(path).absolute())
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2], choices=range(3))
    parser.add_argument("--tools", nargs="+", default=list(tools), choices=tools)
    args = parser.parse_args()
    results = {name: [] for name in args.tools}
    for split in args.splits:
        for name, own in results.items():
            with tempfile.TemporaryDirectory() as folder:
                own.append(tools[name](args, Path(folder), *SPLITS["emodb"][split]))
            print(
                name, split, {key: round(float(at), 3) for key, at in own[-1].items()}, flush=True
            )
    for name, own in results.items():
        wall, uar = (fmean(at[key] for at in own) for key in ("wall_s", "test_uar"))
        print(f"{name}: {wall:.1f} s, test UAR {uar:.3f}")


if __name__ == "__main__":
    main()
