"""`model: auto` beside its own first trial and beside random search, on held-out speakers.

Usage: python benchmarks/auto_quality.py MANIFEST... [--features compare] [--trials 10 | --time 300]

Each figure is the UAR of `experiment cross-validate --all-speakers --folds 5`, so every choice is
made inside a fold. Random search draws from the same space, has no portfolio, and takes its top
trial. The trials or the time are for each fold.
"""

import argparse
import contextlib
import math
import tempfile
from pathlib import Path
from unittest import mock

import eartune
from eartune.search.engine import sampling
from eartune.search.study import portfolio

WAYS = ("first", "auto", "random")


def cross_validate(manifest, features, **settings):
    study = eartune.Study(
        task="task",
        corpora={"corpus": {"manifest": manifest}},
        model="auto",
        features=features,
        extractors={features: {"normalise_level": True}},
        **settings,
    )
    with tempfile.TemporaryDirectory() as home:
        result = eartune.run_experiment(
            "cross-validate", study, home=home, all_speakers=True, folds=5
        )
    return result.rows[0]


@contextlib.contextmanager
def random_search():
    with (
        mock.patch.object(portfolio, "PORTFOLIO", []),
        mock.patch.object(sampling, "RANDOM_TRIALS", math.inf),
    ):
        yield


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("manifests", type=Path, nargs="+")
    parser.add_argument("--features", default="embeddings")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    budget = parser.add_mutually_exclusive_group(required=True)
    budget.add_argument("--trials", type=int)
    budget.add_argument("--time", type=float)
    args = parser.parse_args()
    limits = {"trials": args.trials, "time": args.time}
    for manifest in args.manifests:
        for way in args.ways:
            if way == "first":
                row = cross_validate(manifest, args.features, trials=1)
            elif way == "auto":
                row = cross_validate(manifest, args.features, **limits)
            else:
                with random_search():
                    row = cross_validate(manifest, args.features, ensemble=1, **limits)
            interval = f"{row['uar_low']:.3f} to {row['uar_high']:.3f}"
            print(f"{manifest.parent.name}, {way}: {row['uar']:.3f} ({interval})", flush=True)


if __name__ == "__main__":
    main()
