"""How often a model would warn of unfamiliar input: on new speakers, and on degraded audio.

    python benchmarks/input_warnings.py emodb/manifest.csv ravdess/manifest.csv [--features compare]

Each fifth of a corpus's speakers is held out in turn. No model is trained, since a warning depends
only on the features.
"""

import argparse
from pathlib import Path

import numpy as np

from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpus import Corpus
from eartune.features.augmentation.copies import Condition
from eartune.features.extraction import Copies, Extraction, Features
from eartune.features.sets import Frontend
from eartune.models.familiarity import Familiarity, fit_familiarity
from eartune.search.study.corpora import read

FOLDS = 5
DEGRADED_CLIPS = 50
CONDITIONS = ("telephone", "noise", "room")


def warned(familiarity: Familiarity, features: Features) -> np.ndarray:
    has_warning = [warning is not None for warning in familiarity.warnings(features)]
    return np.array(has_warning, bool) | ~features.has_speech


def measure(corpus: Corpus, frontend: Frontend) -> None:
    speakers = np.unique(corpus.examples["group"], return_inverse=True)[1]
    folds = speakers % FOLDS
    sample = np.random.default_rng(0).choice(len(corpus), DEGRADED_CLIPS, replace=False)
    copies = [Copies(corpus.take(sample), Condition(name)) for name in CONDITIONS]
    clean, *degraded = Extraction([corpus, *copies], frontend).finish()

    clean_by_fold = []
    by_condition: dict[str, list[bool]] = {name: [] for name in CONDITIONS}
    for fold in range(FOLDS):
        training = np.flatnonzero(folds != fold)
        familiarity = fit_familiarity(clean.take(training), speakers[training], frontend)
        clean_by_fold.append(warned(familiarity, clean.take(np.flatnonzero(folds == fold))))
        if len(held_out := np.flatnonzero(folds[sample] == fold)):
            for name, features in zip(CONDITIONS, degraded, strict=True):
                by_condition[name].extend(warned(familiarity, features.take(held_out)))
    worst = max(map(np.mean, clean_by_fold))
    shares = ", ".join(f"{name} {np.mean(flags):.0%}" for name, flags in by_condition.items())
    print(
        f"{corpus.name}: clean {np.concatenate(clean_by_fold).mean():.1%} "
        f"(worst fold {worst:.1%}), {shares}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", type=Path, nargs="+")
    parser.add_argument("--features", default="compare")
    parser.add_argument("--trim", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    frontend = Frontend(sets={options.features: {"trim": options.trim}})
    for manifest in options.manifests:
        measure(read(manifest.parent.name, CorpusSource(manifest=manifest.absolute())), frontend)
