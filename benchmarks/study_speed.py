"""A cold Eartune study beside the plain Optuna + Keras + MLflow script, on the same cores.

Usage: python benchmarks/study_speed.py MANIFEST PLAIN_STUDY_PY {dnn,lstm} [--splits 0 1 2]

The manifest lies in a folder named `emodb` or `ravdess`. Both sides get the same space, trial
count, epoch cap and patience, and each split its own seed. `--only` runs one side, since the
script takes twenty minutes for `lstm` on EmoDB. Run it on an idle machine.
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

import optuna
from processes import run

# Dev and test speakers.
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
}
SETTINGS = {
    "dnn": ("functionals", 20, {"epochs": 30, "patience": 5, "width": [64, 128, 256]}),
    "lstm": (
        "lld",
        12,
        {"epochs": 15, "patience": 4, "width": [32, 64, 128], "window": [0.5, 1, 2]},
    ),
}


def timed(*command, **environment):
    """The JSON on the command's last line, with its wall and CPU seconds."""
    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = run(sys.executable, *command, env=os.environ | environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    times = {"wall_s": time.perf_counter() - started, "cpu_s": cpu}
    return json.loads(printed.splitlines()[-1]), times


def run_script(args, dev, test, seed):
    kind, _, space = SETTINGS[args.model]
    options = [
        "--trials",
        args.trials,
        "--epochs",
        space["epochs"],
        "--patience",
        space["patience"],
    ]
    result, _ = timed(
        *(args.script, args.manifest, kind, "--dev", dev, "--test", test, *options),
        *("--seed", seed),
        MLFLOW_DISABLE_TELEMETRY="true",
    )
    # Its own clock, which leaves out Python's start and its scoring of the test part.
    return {key: result[key] for key in ("wall_s", "cpu_s", "dev_uar", "test_uar")}


def seconds_to_reach(score, home, started):
    """When the first trial with that dev score ended; NaN if none has it."""
    study = optuna.load_study(study_name="study", storage=f"sqlite:///{home}/optuna.db")
    # The script prints three decimals.
    good = [t for t in study.trials if t.state.name == "COMPLETE" and round(t.value, 3) >= score]
    return min((t.datetime_complete.timestamp() - started for t in good), default=math.nan)


def run_eartune(args, dev, test, seed, script):
    space = SHARED_SPACE | SETTINGS[args.model][2]
    settings = {"model": args.model, "trials": args.trials, "seed": seed, "space": space}
    return cold_study(args.manifest, dev, test, settings, script and script["dev_uar"])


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
    parser.add_argument("script", type=Path)
    parser.add_argument("model", choices=SETTINGS)
    parser.add_argument("--splits", type=int, nargs="+", default=[0, 1, 2], choices=range(3))
    parser.add_argument("--only", choices=sides)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--seed", type=int, help="by default the split's number")
    args = parser.parse_args()
    args.trials = args.trials or SETTINGS[args.model][1]
    results = {name: [] for name in sides if args.only in (None, name)}
    for split in args.splits:
        speakers, script = SPLITS[args.manifest.resolve().parent.name][split], None
        seed = split if args.seed is None else args.seed
        if "script" in results:
            results["script"].append(script := run_script(args, *speakers, seed))
        if "eartune" in results:
            results["eartune"].append(run_eartune(args, *speakers, seed, script))
        for name, own in results.items():
            print(name, speakers, {key: round(at, 3) for key, at in own[-1].items()}, flush=True)
    walls = {name: fmean(at["wall_s"] for at in own) for name, own in results.items()}
    for name, own in results.items():
        print(f"{name}: {walls[name]:.1f} s, test UAR {fmean(at['test_uar'] for at in own):.3f}")
    if len(walls) == 2:
        print(f"Eartune is {walls['script'] / walls['eartune']:.1f} times as fast.")


if __name__ == "__main__":
    main()
