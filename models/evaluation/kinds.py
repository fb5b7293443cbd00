"""From predictions to the evaluation that suits their kind of target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eartune.data_io.corpus import Corpus, Floats
from eartune.data_io.errors import InputError
from eartune.models.evaluation.classes import ClassEvaluation
from eartune.models.evaluation.multilabel import MultilabelEvaluation
from eartune.models.evaluation.regression import RegressionEvaluation
from eartune.models.evaluation.results import Evaluation
from eartune.models.tasks.task import Task

EVALUATIONS: dict[str, type[Evaluation]] = {
    "classification": ClassEvaluation,
    "regression": RegressionEvaluation,
    "multilabel": MultilabelEvaluation,
}


def evaluation_of(
    task: Task,
    corpus: Corpus,
    predictions: Floats,
    *,
    metric: str,
    speaker_dependent: bool = False,
    remarks: Sequence[str] = (),
    warnings: Sequence[str | None] = (),
) -> Evaluation:
    """Judge predictions against the corpus's labels, with intervals by its speakers.

    Args:
        task: With the thresholds or 90% intervals that were fitted for these predictions' model.
        corpus: The predicted examples. Unlabelled ones are left out, and those of one person or
            visit make one decision if the corpus was read with `decide_by`.
        predictions: A row for each example.
        metric: The name of the headline score.
        speaker_dependent: Whether the model was trained or tuned on some of these speakers.
        remarks: Sentences for the evaluation's notes.
        warnings: What `predict` would warn of for each example.

    Returns:
        The evaluation of the task's kind.
    """
    folds = np.zeros(len(corpus), np.intp)
    remarks = (*remarks, *unlabelled_remarks(corpus))
    result = EVALUATIONS[task.kind](
        corpus, predictions, (task,), folds, metric, speaker_dependent, remarks, warnings
    )
    return result if corpus.is_labelled.all() else result.take(np.flatnonzero(corpus.is_labelled))


def pooled_evaluation(corpus: Corpus, parts: Sequence[Evaluation]) -> Evaluation:
    """One evaluation of all folds, in which each keeps its thresholds, intervals and baseline.

    `corpus` holds the labelled examples of all the `parts`, in their order.
    """
    return replace(
        parts[0],
        corpus=corpus.labelled(),
        predictions=np.vstack([part.predictions for part in parts]),
        tasks=[part.task for part in parts],
        folds=np.repeat(np.arange(len(parts)), [len(part.corpus) for part in parts]),
        warnings=(),
    )


def unlabelled_remarks(corpus: Corpus) -> list[str]:
    """A remark on any examples without a label. It is an error if no example has one."""
    count = np.count_nonzero(~corpus.is_labelled)
    if count == len(corpus):
        raise InputError(
            f"the {count} examples to score in {corpus.source} have no labels: "
            "`eartune predict MODEL --part test` writes the answers for an unlabelled test part"
        )
    return [f"{count} examples have no label, and are left out."] if count else []
