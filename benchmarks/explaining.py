"""The CPU seconds that `eartune.explain` takes, for a ridge model on each of three feature sets.

python benchmarks/explaining.py MANIFEST [--clip FILE] [--features egemaps compare embeddings]
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd

import eartune


def cpu_seconds(model, clip=None):
    started = time.process_time()
    eartune.explain(model, clip)
    return time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--clip", type=Path, help="by default the manifest's first file")
    parser.add_argument("--features", nargs="+", default=["egemaps", "compare", "embeddings"])
    arguments = parser.parse_args()
    clip = arguments.clip or arguments.manifest.parent / pd.read_csv(arguments.manifest)["file"][0]
    with tempfile.TemporaryDirectory() as home:
        for features in arguments.features:
            study = eartune.Study(
                name=features,
                task=features,
                corpora={"corpus": {"manifest": arguments.manifest}},
                model="ridge",
                features=features,
                extractors={features: {"normalise_level": True}},
                trials=1,
            )
            eartune.run_study(study, home=home, workers=1)
            model = eartune.load_model(f"corpus.{features}", home=home)
            eartune.explain(model)  # This fills the cache with the plain measures.
            whole = cpu_seconds(model)
            with_clip = cpu_seconds(model, clip)
            print(f"{features}: {whole:.1f} s, {with_clip:.1f} s with a clip")


if __name__ == "__main__":
    main()
