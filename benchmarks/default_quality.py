"""Each family's test UAR with its default space, on the three EmoDB splits of study_speed.py.

Usage: python benchmarks/default_quality.py EMODB_MANIFEST [--models svm dnn lstm] [--trials 20]
"""

import argparse
import tempfile
from pathlib import Path
from statistics import fmean

from study_speed import SPLITS

import eartune


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("manifest")
    parser.add_argument("--models", nargs="+", default=["svm", "dnn", "lstm"])
    parser.add_argument("--trials", type=int, default=20)
    args = parser.parse_args()
    for model in args.models:
        scores, sizes = [], []
        for dev, test in SPLITS["emodb"]:
            corpus = {"manifest": args.manifest, "dev": dev.split(","), "test": test.split(",")}
            study = eartune.Study(task="t", corpora={"c": corpus}, model=model, trials=args.trials)
            with tempfile.TemporaryDirectory() as home:
                eartune.run_study(study, home=home)
                scores.append(round(eartune.evaluate("c.t", home=home).uar, 3))
                sizes.append(sum(path.stat().st_size for path in Path(home).rglob("*")) / 1e6)
        print(f"{model}: test UAR {fmean(scores):.3f} {scores}, home up to {max(sizes):.0f} MB")


if __name__ == "__main__":
    main()
