"""How well a clip's duration, level or sample rate tells its class, with no listening."""

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.errors import InputError
from eartune.data_io.splits.parts import grouped_folds

MARGIN = 0.1
"""How far above chance a UAR must be to count, besides three standard errors."""
_FOLDS = 10
_ROWS_PER_CLASS = 2000
_QUIETEST = -90


def find_shortcuts(corpus: Corpus, rows: Indices) -> dict[str, float]:
    """The cross-validated UAR of each of `seconds`, `level` and `rate` if well above chance."""
    examples = corpus.examples[["key", "label", "seconds"]].iloc[rows].dropna()
    # Keys are digests, so the first of each class are a sample that ignores row order.
    sample = examples.sort_values("key").groupby("label").head(_ROWS_PER_CLASS)
    counts = sample["label"].value_counts().to_numpy()
    if len(counts) < 2:
        return {}
    chance = 1 / len(counts)
    error = np.sqrt((chance * (1 - chance) / counts).sum()) / len(counts)
    uars = shortcut_uars(corpus.take(sample.index.to_numpy()))
    return {name: uar for name, uar in uars.items() if uar > chance + max(MARGIN, 3 * error)}


def shortcut_uars(corpus: Corpus) -> dict[str, float]:
    """The pooled UAR of a logistic regression on each property that varies, by grouped folds."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import recall_score

    examples = corpus.examples
    labels = pd.factorize(examples["label"], sort=True)[0]
    folds = _most_folds(corpus)
    uars = {}
    for name, values in (
        ("seconds", np.log(examples[["seconds"]])),
        ("level", examples[["level"]].clip(lower=_QUIETEST) / 10),
        ("rate", pd.get_dummies(examples["rate"])),
    ):
        inputs = values.to_numpy(float)
        if not folds or (inputs == inputs[0]).all():
            continue
        predicted = labels.copy()
        for fit, held in folds:
            if len(np.unique(labels[fit])) == 1:
                predicted[held] = labels[fit[0]]
                continue
            centre, spread = inputs[fit].mean(axis=0), inputs[fit].std(axis=0) + 1e-9
            scaled = (inputs - centre) / spread
            model = LogisticRegression(class_weight="balanced", max_iter=1000)
            predicted[held] = model.fit(scaled[fit], labels[fit]).predict(scaled[held])
        uars[name] = float(recall_score(labels, predicted, average="macro"))
    return uars


def _most_folds(corpus: Corpus) -> list[tuple[Indices, Indices]]:
    for count in range(_FOLDS, 1, -1):
        try:
            return grouped_folds(corpus, np.arange(len(corpus)), count)
        except InputError:
            continue
    return []
