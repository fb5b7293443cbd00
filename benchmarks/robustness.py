"""What trimming, levelling and augmentation do to a linear head's UAR in each condition.

Usage: python benchmarks/robustness.py MANIFEST FEATURES [CLIPS]

The head is a ridge classifier with fixed settings, scored over five speaker folds. CLIPS limits
the corpus to a random sample.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import recall_score
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler

from eartune.data_io.corpora.sources import CorpusSource, load_corpus
from eartune.data_io.corpus import Corpus, Floats
from eartune.features.augmentation.copies import CONDITIONS, Augmentation, Condition
from eartune.features.cache import cache_folder
from eartune.features.extraction import Copies, Extraction
from eartune.features.sets import Frontend

AUGMENTATIONS = [Augmentation(("noise", "room", "channel", "level"), seed) for seed in (0, 1)]
SETTINGS = {
    "whole clips": {},
    "trim": {"trim": True},
    "trim, level": {"trim": True, "normalise_level": True},
}


def vectors(examples: list[Corpus | Copies], frontend: Frontend) -> list[Floats]:
    (name,) = frontend.sets
    extracted = Extraction(examples, frontend).finish()
    return [features.numeric[name][0].vectors(np.arange(len(features))) for features in extracted]


def scores(corpus: Corpus, trained_on: list[Floats], scored_on: list[Floats]) -> str:
    labels = corpus.examples["label"].to_numpy(str)
    predicted = np.tile(labels, (len(scored_on), 1))
    for train, test in GroupKFold(5).split(labels, groups=corpus.examples["group"]):
        rows = np.vstack([copy[train] for copy in trained_on])
        scaler = StandardScaler().fit(rows)
        head = RidgeClassifier(rows.shape[1] / 2, class_weight="balanced")
        head.fit(scaler.transform(rows).clip(-3, 3), np.tile(labels[train], len(trained_on)))
        for answers, condition in zip(predicted, scored_on, strict=True):
            answers[test] = head.predict(scaler.transform(condition[test]).clip(-3, 3))
    uars = [recall_score(labels, answers, average="macro") for answers in predicted]
    return " | ".join(f"{uar:.3f}" for uar in uars)


def main(manifest: Path, feature_set: str, clips: int | None) -> None:
    corpus = load_corpus("corpus", CorpusSource(manifest=manifest), cache_folder())
    corpus = corpus.take(np.sort(np.random.default_rng(0).permutation(len(corpus))[:clips]))
    print(" | ".join(["front end", "clean", *CONDITIONS]))
    for title, settings in SETTINGS.items():
        frontend = Frontend(sets={feature_set: settings})
        scored_on = vectors([corpus, *(Copies(corpus, Condition(c)) for c in CONDITIONS)], frontend)
        print(title, "|", scores(corpus, scored_on[:1], scored_on), flush=True)
        if settings:
            copies = vectors([Copies(corpus, copy) for copy in AUGMENTATIONS], frontend)
            trained_on = [scored_on[0], *copies]
            print(f"{title}, two copies |", scores(corpus, trained_on, scored_on), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else None)
