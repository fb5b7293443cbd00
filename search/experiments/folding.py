"""Leave-one-speaker-group-out: the outer folds, the folds inside each, and pooled predictions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.errors import InputError
from eartune.data_io.splits.folds import given_fold_count, grouped_folds, hold_out, most_folds
from eartune.models.evaluation.kinds import pooled_evaluation
from eartune.models.evaluation.results import Evaluation
from eartune.search.experiments.options import Options
from eartune.search.study.corpora import Folds
from eartune.search.study.plan import Plan

MOST_FOLDS = 10


def pool(plan: Plan, index: int, options: Options) -> Indices:
    """The rows that are cross-validated."""
    split = plan.splits[index]
    return split.labelled if options.all_speakers else split.train_and_dev


def outer_folds(plan: Plan, indices: Sequence[int], options: Options, seed: int = 0) -> list[Folds]:
    """The same number of folds for each of these corpora, drawn together."""
    pools = [plan.splits[index].grouping.take(pool(plan, index, options)) for index in indices]
    count = options.folds or given_fold_count(pools) or most_folds(pools, MOST_FOLDS)
    return list(grouped_folds(pools, count, seed))


def inner_folds(
    plan: Plan, training: Mapping[int, Indices], held: Mapping[int, Indices] | None = None
) -> dict[int, Folds]:
    """Divide the `training` rows as a search would: into folds if the speakers allow, or in two.

    What shares a speaker or content with the `held` rows of any corpus is left out. So is a corpus
    that is only trained on, if too little of it then remains.
    """
    held = held or {}
    held_out = [plan.splits[index].grouping.take(rows) for index, rows in held.items()]
    groupings = {}
    for index, rows in training.items():
        grouping = plan.splits[index].grouping.take(rows).without(held_out)
        is_reduced = len(grouping.rows) < len(rows)
        if index in held or not is_reduced or most_folds([grouping], 2) == 2:
            groupings[index] = grouping
    pools = list(groupings.values())
    count = most_folds(pools, plan.fold_count)
    folds = grouped_folds(pools, count) if count > 1 else [[fold] for fold in hold_out(pools)]
    return dict(zip(groupings, folds, strict=True))


def require_test_parts(plan: Plan, indices: Iterable[int]) -> None:
    """Refuse an experiment that is scored on test parts, if one of these corpora has none."""
    names = [
        plan.corpora[index].name for index in indices if not len(plan.splits[index].labelled_test)
    ]
    if names:
        raise InputError(
            f"this experiment is scored on test parts, but there is none in {', '.join(names)}; "
            "list labelled `test` speakers for the corpus, or run cross-validate, which needs none"
        )


def pooled(corpus: Corpus, folds: Folds, parts: Sequence[Evaluation]) -> Evaluation:
    """One evaluation of the held-out rows of all folds, from that of each fold."""
    rows = np.concatenate([held for _, held in folds])
    return pooled_evaluation(corpus.take(rows), parts)


def missing_classes(plan: Plan, index: int, folds: Folds) -> Iterator[str]:
    """A note for each class that some folds have none of, to train on or to score."""
    corpus = plan.corpora[index]
    labels = corpus.examples["label"]
    effects = {
        "to train on, so its examples count as errors": [fit for fit, _ in folds],
        "to score, so that fold's own scores are means over the other classes": [
            held for _, held in folds
        ],
    }
    for effect, rows_of_folds in effects.items():
        classes_of_folds = [set(labels.iloc[rows]) for rows in rows_of_folds]
        for label in plan.classes:
            numbers = [
                str(number)
                for number, classes in enumerate(classes_of_folds, 1)
                if label not in classes
            ]
            if numbers:
                yield f"{corpus.name}: fold {', '.join(numbers)} has no {label} {effect}."


def fold_notes(plan: Plan, index: int, folds: Folds, whole: Evaluation) -> list[str]:
    """What a reader should know of a corpus's folds, and of their pooled evaluation."""
    notes = [f"{whole.corpus.name}: {note}" for note in whole.notes]
    if plan.task.kind == "classification":
        notes += missing_classes(plan, index, folds)
    return notes
