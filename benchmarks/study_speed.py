"""A cold Eartune study beside the plain Optuna + Keras + MLflow script, on the same cores.

Usage: python benchmarks/study_speed.py MANIFEST {dnn,lstm} [--splits 0 1 2]

The script is plain_study.py, unless `--script` names another. The manifest lies in a folder named
`emodb` or `ravdess`. Both sides get the same space, number of trials, epochs and patience, and each
split has its own seed. `--only` runs one side, since the script takes twenty minutes for `lstm` on
EmoDB. Run it on an idle machine.
"""

import argparse
import json
import math
import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import optuna
from processes import run

# Each split names its dev speakers and its test speakers.
SPLITS = {
    "emodb": [("09,10", "03,08,14"), ("12,13", "09,11,16"), ("11,14", "10,12,13,15")],
    "ravdess": [
        ("a01,a02,a03,a04", "a05,a06,a07,a08,a09,a10"),
        ("a09,a10,a11,a12", "a13,a14,a15,a16,a17,a18"),
        ("a17,a18,a19,a20", "a21,a22,a23,a24,a01,a02"),
    ],
}
SHARED_SPACE = {
    "learning_rate": {"low": 1e-4, "high": 1e-2, "log": True},
    "mixup_alpha": {"low": 0.1, "high": 1.0},
    "mixup_k": {"low": 0, "high": 2},
    "depth": 2,
    "same_width": True,
    "dropout": 0.2,
    # The script never lowers its learning rate, so Eartune does not either.
    "drop_after": 1000,
}


class Settings(NamedTuple):
    script_features: str
    trials: int
    space: dict


SETTINGS = {
    "dnn": Settings("functionals", 20, {"epochs": 30, "patience": 5, "width": [64, 128, 256]}),
    "lstm": Settings(
        "lld",
        12,
        {"epochs": 15, "patience": 4, "width": [32, 64, 128], "window": [0.5, 1, 2]},
    ),
}


def timed(*command, **environment):
    """The JSON on the command's last line, with its wall and CPU seconds."""
    started = time.perf_counter()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = run(sys.executable, *command, env=os.environ | environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    times = {"wall_s": time.perf_counter() - started, "cpu_s": cpu}
    return json.loads(printed.splitlines()[-1]), times


def run_script(args, dev, test, seed):
    settings = SETTINGS[args.model]
    options = {
        "dev": dev,
        "test": test,
        "trials": args.trials,
        "epochs": settings.space["epochs"],
        "patience": settings.space["patience"],
        "seed": seed,
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    command = [args.script, args.manifest, settings.script_features, *flags]
    result, _ = timed(*command, MLFLOW_DISABLE_TELEMETRY="true")
    # The times come from the script's clock, which leaves out Python's start and the test part.
    return {key: result[key] for key in ("wall_s", "cpu_s", "dev_uar", "test_uar")}


def seconds_to_reach(score, home, started):
    """When the first trial with that dev score ended; NaN if none has it."""
    study = optuna.load_study(study_name="study", storage=f"sqlite:///{home}/optuna.db")
    # The script prints three decimals.
    complete = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    ends = [trial.datetime_complete for trial in complete if round(trial.value, 3) >= score]
    return min(ends).timestamp() - started if ends else math.nan


def run_eartune(args, dev, test, seed, script):
    space = SHARED_SPACE | SETTINGS[args.model].space
    settings = {"model": args.model, "trials": args.trials, "seed": seed, "space": space}
    # The script reads whole clips, and both sides must have the same features.
    settings["trim"] = False
    goal = script["dev_uar"] if script else None
    return cold_study(args.manifest, dev, test, settings, goal)


def cold_study(manifest, dev, test, settings, goal=None):
    """Times and scores of `eartune search` with an empty home and cache."""
    corpus = {"manifest": str(manifest.resolve()), "dev": dev.split(","), "test": test.split(",")}
    study = {"task": "emotion", "corpora": {"speech": corpus}, **settings}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(json.dumps(study))
        places = {"EARTUNE_HOME": f"{folder}/home", "EARTUNE_CACHE": f"{folder}/cache"}
        started = time.time()
        found, times = timed("-m", "eartune", "search", f"{folder}/study.yaml", "--json", **places)
        if goal:
            times["to_scripts_dev_s"] = seconds_to_reach(goal, f"{folder}/home", started)
        scored, _ = timed("-m", "eartune", "evaluate", "speech.emotion", "--json", **places)
        size = sum(path.stat().st_size for path in Path(folder, "home").rglob("*"))
    scores = {"dev_uar": found["best"]["dev"], "test_uar": scored["uar"]}
    return times | scores | {"home_mb": size / 1e6}


def main():
    sides = ["script", "eartune"]
    parser = argparse.ArgumentParser()
    parser.add_argument("manifest", type=Path)
    parser.add_argument("model", choices=SETTINGS)
    parser.add_argument("--script", type=Path, default=Path(__file__).with_name("plain_study.py"))
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2], choices=range(3))
    parser.add_argument("--only", choices=sides)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--seed", type=int, help="by default the split's number")
    args = parser.parse_args()
    args.trials = args.trials or SETTINGS[args.model].trials
    results = {name: [] for name in sides if args.only in (None, name)}
    for split in args.splits:
        dev, test = SPLITS[args.manifest.resolve().parent.name][split]
        seed = split if args.seed is None else args.seed
        script = None
        if "script" in results:
            script = run_script(args, dev, test, seed)
            results["script"].append(script)
        if "eartune" in results:
            results["eartune"].append(run_eartune(args, dev, test, seed, script))
        for name, runs in results.items():
            figures = {key: round(value, 3) for key, value in runs[-1].items()}
            print(name, (dev, test), figures, flush=True)
    walls = {}
    for name, runs in results.items():
        walls[name] = fmean(figures["wall_s"] for figures in runs)
        test_uar = fmean(figures["test_uar"] for figures in runs)
        print(f"{name}: {walls[name]:.1f} s, test UAR {test_uar:.3f}")
    if len(walls) == 2:
        print(f"Eartune is {walls['script'] / walls['eartune']:.1f} times as fast.")


if __name__ == "__main__":
    main()
