"""Rough estimates of how long a study's work takes, for `init` and for `search` to plan by."""

import math
from contextlib import suppress

import numpy as np

from eartune.data_io.audio.signals import probe
from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError
from eartune.search.study.plan import DEFAULT_FOLDS, SMALL_CORPUS, Plan

# These are CPU seconds on an ordinary laptop's core, for a second of audio. An extractor knows its
# own cost, but an encoder would have to be downloaded before it could say.
EXTRACTION_COST = {"embeddings": 0.04, "compare": 0.02}
TRAINING_COST = 0.001
"""For one fold of a network. An example without audio counts as a second."""
OVERHEAD_SECONDS = 20
"""Starting the workers, importing libraries, and registering."""
WANTED_TRIALS = 10
LEAST_SEARCH_SECONDS = 30
TRAINED_SHARE = 0.8
SAMPLED_CLIPS = 100


def suggested_time(corpus: Corpus, features: str | None, copies: int, workers: int) -> int:
    """A `time` that leaves room for the portfolio after a cold extraction, whatever the size."""
    seconds = _audio_seconds(corpus) if features else len(corpus)
    trained = seconds * TRAINED_SHARE
    extraction = EXTRACTION_COST[features] * (seconds + copies * trained) if features else 0
    folds = DEFAULT_FOLDS if len(corpus) * TRAINED_SHARE <= SMALL_CORPUS else 1
    search = WANTED_TRIALS * _trial_cost(trained, copies, folds)
    total = extraction / workers + max(search / workers, LEAST_SEARCH_SECONDS) + OVERHEAD_SECONDS
    return 10 * math.ceil(total / 10)


def forecast(plan: Plan, extraction_cost: float, workers: int) -> str:
    """What will fit into the study's `time`, given the CPU seconds that extraction needs."""
    assert plan.study.time is not None
    trained = sum(
        corpus.examples["seconds"].iloc[split.train_and_dev].fillna(1).sum()
        for corpus, split in zip(plan.corpora, plan.splits, strict=True)
    )
    copies = max(map(len, plan.augmentations.values()), default=0)
    extraction = extraction_cost / workers
    left = plan.study.time - extraction - OVERHEAD_SECONDS
    opening = f"The study has {plan.study.time:.0f} s. Extraction needs about {extraction:.0f} s"
    if not extraction_cost:
        opening = f"The study has {plan.study.time:.0f} s. Its features are ready"
    trials = int(left * workers / _trial_cost(trained, copies, plan.fold_count))
    if trials < 1:
        return f"{opening}, so only the first trials may fit. Raise `time` to search further."
    return f"{opening}, which leaves {left:.0f} s: enough for about {trials} small networks."


def _trial_cost(trained_seconds: float, copies: int, folds: int) -> float:
    """Even the smallest fold takes a network some tenths of a second."""
    return folds * (0.2 + TRAINING_COST * trained_seconds * TRAINED_SHARE * (1 + copies))


def _audio_seconds(corpus: Corpus) -> float:
    """The corpus's length, from the headers of a sample of its files."""
    rows = np.linspace(0, len(corpus) - 1, min(len(corpus), SAMPLED_CLIPS), dtype=int)
    lengths = []
    for clip, *_ in corpus.examples["clips"].iloc[rows]:
        with suppress(InputError):  # `search` names every file that cannot be read.
            lengths.append((clip.end or probe(clip.file).seconds) - (clip.start or 0))
    return len(corpus) * float(np.mean(lengths or [1]))
