"""A stored model's evaluations: on its dev part, or on examples that the guard has accepted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eartune.data_io.corpus import Corpus, Floats
from eartune.data_io.errors import InputError, some, suggestion
from eartune.data_io.splits.identity import fingerprints, plain_id
from eartune.models.evaluation.classes import ClassEvaluation
from eartune.models.evaluation.kinds import evaluation_of, unlabelled_remarks
from eartune.models.evaluation.results import Evaluation
from eartune.models.tasks.classification import Classification
from eartune.search.deployment.answers import Inference
from eartune.search.deployment.inference import infer_corpora
from eartune.search.deployment.model import Model
from eartune.search.evaluation.conditions import infer_conditions, require_audio
from eartune.search.evaluation.manifests import matching
from eartune.search.evaluation.parts import HeldOut, find_recorded, gone_remarks
from eartune.search.evaluation.sources import read_again, readable_corpora
from eartune.search.evaluation.usage import speakers_used_in_related_corpora


def dev_evaluation(model: Model) -> Evaluation:
    """The predictions behind the model's dev score, as its trial stored them."""
    record = model.classifier.record
    corpus = read_again(model, record.corpus)
    rows, places = find_recorded(corpus, record.dev_examples, "dev")
    if not len(rows):
        raise InputError(f"{corpus.source} no longer holds the model's dev examples")
    remarks = gone_remarks(len(record.dev_examples) - len(rows))
    dev = corpus.take(rows)
    is_dependent = record.speaker_dependent
    if not record.split_together and len(record.used_groups) > 1:
        # Release 0.1.0 split each corpus alone, so another may have trained on this dev part.
        used_elsewhere = set(map(plain_id, speakers_used_in_related_corpora(model)))
        is_dependent |= any(plain_id(name) in used_elsewhere for name in set(dev.examples["group"]))
        remarks += _copies_in_other_corpora(model, dev)
    result = evaluation_of(
        model.classifier.task,
        dev,
        model.classifier.dev_probabilities[places],
        metric=record.metric,
        speaker_dependent=is_dependent,
        remarks=remarks,
    )
    if record.dev_folds is None:
        return result
    folds = np.array(record.dev_folds)[places]
    return replace(result, folds=folds, tasks=[result.task] * (folds.max() + 1))


def chosen_classes(model: Model, names: Sequence[str]) -> list[str]:
    """The classes that the user names, as the model spells and orders them."""
    if not isinstance(model.classifier.task, Classification):
        kind = model.classifier.task.kind
        raise InputError(f"--classes needs a model of classes, but {model.reference} is {kind}")
    for name in names:
        if not matching(name, model.classes):
            hint = suggestion(name, model.classes)
            raise InputError(f"--classes: the model has no class {name}{hint}")
    chosen = {matching(name, model.classes) for name in names}
    if len(chosen) < 2:
        raise InputError(f"--classes needs two or more classes to decide among; got {len(chosen)}")
    return [name for name in model.classes if name in chosen]


def evaluation(
    model: Model,
    held_out: HeldOut,
    classes: Sequence[str] | None = None,
    *,
    conditions: bool = False,
) -> Evaluation:
    """Score the labelled examples, and with `conditions` their degraded copies too.

    With `classes`, only their examples are scored, and the model decides among those classes.
    """
    held_out = labelled(held_out)
    if classes:
        held_out = _of_classes(held_out, classes)
    corpus = held_out.corpus
    remarks = list(held_out.remarks)
    if conditions:
        remarks += require_audio(model, corpus)
    task = model.classifier.task
    is_narrowed = bool(classes) and classes != model.classes
    if classes and is_narrowed:
        task = Classification(tuple(classes))
        remarks.append(f"The model decided only among {', '.join(classes)}.")

    def scored(inference: Inference) -> Evaluation:
        predictions = inference.predictions
        if is_narrowed:
            predictions = _among(predictions, [model.classes.index(name) for name in task.names])
        return evaluation_of(
            task,
            corpus,
            predictions,
            metric=model.classifier.record.metric,
            speaker_dependent=held_out.speaker_dependent,
            warnings=inference.warnings,
        )

    inference = infer_corpora(model.classifier, [corpus])
    result = scored(inference)
    remarks += [*_doubts(inference), *_answers_of_absent_classes(result)]
    degraded = infer_conditions(model, corpus) if conditions else ()
    return replace(
        result, remarks=remarks, conditions={name: scored(answers) for name, answers in degraded}
    )


def labelled(held_out: HeldOut) -> HeldOut:
    """The examples that have a label, with a remark on any others."""
    remarks = (*held_out.remarks, *unlabelled_remarks(held_out.corpus))
    return replace(held_out, corpus=held_out.corpus.labelled(), remarks=remarks)


def _of_classes(held_out: HeldOut, classes: Sequence[str]) -> HeldOut:
    is_chosen = held_out.corpus.examples["label"].isin(classes)
    if not is_chosen.any():
        raise InputError(f"--classes: there is no example of {', '.join(classes)} to score")
    remark = f"{np.count_nonzero(~is_chosen)} examples of other classes are left out."
    return held_out.take(np.flatnonzero(is_chosen), remark)


def _doubts(inference: Inference) -> list[str]:
    """Remarks on the examples that `predict` would warn of."""
    remarks = []
    if count := np.count_nonzero(~inference.has_speech):
        remarks.append(
            f"{count} examples hold no speech, so `predict` would give them no label. They are "
            "scored by the model's best guess."
        )
    has_warning = np.array([warning is not None for warning in inference.warnings])
    if count := np.count_nonzero(has_warning & inference.has_speech):
        remarks.append(f"{count} examples are unlike the training data; `predict` warns of them.")
    return remarks


def _among(probabilities: Floats, columns: Sequence[int]) -> Floats:
    """The probabilities of these classes, given that the answer is one of them."""
    kept = np.maximum(probabilities[:, columns], np.finfo(np.float32).tiny)
    return kept / kept.sum(axis=1, keepdims=True)


def _answers_of_absent_classes(result: Evaluation) -> list[str]:
    if not isinstance(result, ClassEvaluation):
        return []
    answers = np.array(result.labels)[result.guesses]
    absent = answers[~np.isin(result.guesses, result.truth)]
    if not len(absent) or len(np.unique(result.truth)) < 2:
        return []
    return [
        f"For {len(absent)} {result.noun}s the model answered {some(sorted(set(absent)))}, which "
        "no example here has. To have it decide among the classes that occur, name them in "
        "--classes."
    ]


def _copies_in_other_corpora(model: Model, dev: Corpus) -> list[str]:
    columns = model.classifier.frontend.table
    contents = fingerprints(dev, columns)
    remarks = []
    for other in readable_corpora(model):
        if other.name == dev.name:
            continue
        if count := contents[contents != ""].isin(fingerprints(other, columns)).sum():
            remarks.append(
                f"{count} of these examples are also in {other.name}, which was split apart from "
                "this corpus, so the model may have trained on them. Do not cite this score."
            )
    return remarks
