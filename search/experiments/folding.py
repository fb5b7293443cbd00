"""Leave-one-speaker-group-out: the outer folds, the folds inside each, and pooled predictions."""

from collections.abc import Iterator, Sequence

import numpy as np

from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.splits.parts import grouped_folds, hold_out, most_folds
from eartune.models.evaluation.results import Evaluation
from eartune.search.experiments.options import Options
from eartune.search.study.corpora import Folds
from eartune.search.study.plan import Plan

MOST_FOLDS = 10


def pool(plan: Plan, index: int, options: Options) -> Indices:
    """The rows that are cross-validated."""
    split = plan.splits[index]
    return np.concatenate([split.train, split.dev, *[split.test] * options.all_speakers])


def outer_folds(plan: Plan, indices: Sequence[int], options: Options) -> list[Folds]:
    """The same number of folds for each of these corpora."""
    pools = [(plan.corpora[index], pool(plan, index, options)) for index in indices]
    count = options.folds or min(MOST_FOLDS, *(most_folds(*own) for own in pools))
    return [grouped_folds(*own, count) for own in pools]


def inner_folds(plan: Plan, training: dict[int, Indices]) -> dict[int, Folds]:
    """As a search would divide these rows: a dev part, or folds as far as the speakers go."""
    most = (most_folds(plan.corpora[index], rows) for index, rows in training.items())
    count = min(plan.fold_count, *most)
    return {
        index: grouped_folds(plan.corpora[index], rows, count)
        if count > 1
        else [hold_out(plan.corpora[index], rows)]
        for index, rows in training.items()
    }


def pooled(corpus: Corpus, folds: Folds, parts: Sequence[Evaluation]) -> Evaluation:
    rows = np.concatenate([held for _, held in folds])
    probabilities = np.vstack([part.probabilities for part in parts])
    return Evaluation(corpus.take(rows), parts[0].labels, probabilities)


def missing_classes(plan: Plan, index: int, folds: Folds) -> Iterator[str]:
    corpus = plan.corpora[index]
    labels = corpus.examples["label"]
    effects = (
        "to train on, so its examples count as errors",
        "to score, so that fold's own scores are means over the other classes",
    )
    for part, effect in enumerate(effects):
        present = [set(labels.iloc[fold[part]]) for fold in folds]
        for label in plan.classes:
            if numbers := [str(at) for at, own in enumerate(present, 1) if label not in own]:
                yield f"{corpus.name}: fold {', '.join(numbers)} has no {label} {effect}."


def fold_notes(plan: Plan, index: int, folds: Folds, whole: Evaluation) -> list[str]:
    notes = [f"{whole.corpus.name}: {note}" for note in whole.notes]
    return [*notes, *missing_classes(plan, index, folds)]
