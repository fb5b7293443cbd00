"""UAR of a ridge head on each layer of an encoder, and of the heads' mean, on five speaker folds.

A corpus of this size has few speakers, so the figure is the mean over several random divisions
of them into folds. The settings are those of `extractors: {embeddings: ...}` in a study.

Usage: python benchmarks/encoder_layers.py MANIFEST '{model: openai/whisper-base, layers: all}'
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import recall_score
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from eartune.data_io.corpora.sources import CorpusSource, load_corpus
from eartune.data_io.corpus import Corpus, Floats, Indices
from eartune.features.cache import cache_folder
from eartune.features.encoders.embeddings import Embeddings
from eartune.features.extraction import Extraction
from eartune.features.sets import Frontend

FOLDS = 5
DIVISIONS = 4
# The penalty is fixed, in proportion to the number of columns, so that nothing is tuned.
PENALTY_PER_COLUMN = 0.3


def extract(corpus: Corpus, extractor: Embeddings) -> Floats:
    frontend = Frontend(sets={"embeddings": extractor.model_dump(mode="json")})
    (features,) = Extraction([corpus], frontend).finish()
    (rows,) = features.numeric["embeddings"]
    return np.vstack([rows[number] for number in range(len(corpus))])


def held_out_scores(rows: Floats, labels: Indices, folds: list[tuple[Indices, Indices]]) -> Floats:
    """Each clip's score for each class, from a class-balanced ridge that never met its speaker."""
    targets = np.eye(labels.max() + 1)[labels]
    scores = np.empty_like(targets)
    for train, test in folds:
        scaled = StandardScaler().fit(rows[train]).transform(rows).clip(-5, 5)
        gram = scaled @ scaled[train].T
        counts = np.bincount(labels[train])
        penalties = PENALTY_PER_COLUMN * rows.shape[1] * counts[labels[train]] / counts.mean()
        centred = targets[train] - 1 / len(counts)
        scores[test] = gram[test] @ np.linalg.solve(gram[train] + np.diag(penalties), centred)
    return scores


def main(manifest: Path, settings: str) -> None:
    corpus = load_corpus("corpus", CorpusSource(manifest=manifest), cache_folder())
    extractor = Embeddings(**yaml.safe_load(settings))
    rows = extract(corpus, extractor)
    labels = pd.factorize(corpus.examples["label"])[0]
    groups = dict(
        zip(extractor.layer_numbers(), extractor.column_groups("embeddings"), strict=True)
    )
    results = []
    for seed in range(DIVISIONS):
        splitter = GroupKFold(FOLDS, shuffle=True, random_state=seed)
        folds = list(splitter.split(rows, groups=corpus.examples["group"]))
        heads = {
            f"layer {layer}": held_out_scores(rows[:, columns], labels, folds)
            for layer, columns in groups.items()
        }
        heads["mean of heads"] = np.mean(list(heads.values()), axis=0)
        results.append(
            {
                name: recall_score(labels, scores.argmax(axis=1), average="macro")
                for name, scores in heads.items()
            }
        )
    print(pd.DataFrame(results).agg(["mean", "min", "max"]).T.round(4))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]), sys.argv[2])
