"""A stored model's evaluations: on its dev part, or on examples that the guard has accepted."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Corpus, Floats
from eartune.data_io.errors import InputError, some, suggestion
from eartune.data_io.splits.identity import fingerprints, plain_id
from eartune.models.evaluation.results import Evaluation
from eartune.search.deployment.answers import Inference
from eartune.search.deployment.inference import infer_corpora
from eartune.search.deployment.model import Model
from eartune.search.evaluation.manifests import matching
from eartune.search.evaluation.parts import HeldOut, find_recorded, gone_remarks, held_out_part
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
    probabilities = model.classifier.dev_probabilities[places]
    return Evaluation(dev, model.classes, probabilities, is_dependent, record.metric, remarks)


def held_out_evaluation(model: Model) -> Evaluation:
    """The model's evaluation on the test part of its own corpus."""
    return evaluation(model, held_out_part(model))


def chosen_classes(model: Model, names: Sequence[str]) -> list[str]:
    """The classes that the user names, as the model spells and orders them."""
    for name in names:
        if not matching(name, model.classes):
            hint = suggestion(name, model.classes)
            raise InputError(f"--classes: the model has no class {name}{hint}")
    chosen = {matching(name, model.classes) for name in names}
    if len(chosen) < 2:
        raise InputError(f"--classes needs two or more classes to decide among; got {len(chosen)}")
    return [name for name in model.classes if name in chosen]


def evaluation(model: Model, held_out: HeldOut, classes: Sequence[str] | None = None) -> Evaluation:
    """Score the examples. With `classes`, only theirs are, and the model decides among those."""
    if classes:
        held_out = _of_classes(held_out, classes)
    corpus = held_out.corpus
    inference = infer_corpora(model.classifier, [corpus])
    probabilities = inference.predictions
    remarks = [*held_out.remarks, *_doubts(inference)]
    if classes:
        probabilities = _among(probabilities, [model.classes.index(name) for name in classes])
        remarks.append(f"The model decided only among {', '.join(classes)}.")
    labels = classes or model.classes
    remarks += _answers_of_absent_classes(corpus, np.array(labels)[probabilities.argmax(axis=1)])
    metric = model.classifier.record.metric
    return Evaluation(corpus, labels, probabilities, held_out.speaker_dependent, metric, remarks)


def shared_examples(first: HeldOut, second: HeldOut) -> tuple[HeldOut, HeldOut]:
    """The examples that both have, in one order.

    They are matched by content or, since two studies may cut one overlap differently, by name.
    """
    column = "name" if first.corpus.unit == "dialogue" else "key"

    def numbered(held_out: HeldOut, side: str) -> pd.DataFrame:
        table = held_out.corpus.examples[[column, "label"]]
        return table.assign(copy=table.groupby([column, "label"]).cumcount()).reset_index(
            names=side
        )

    both = pd.merge(numbered(first, "first"), numbered(second, "second"))
    if both.empty:
        raise InputError("the two models' test parts share no example: name a manifest to score")
    remark = f"The two models' examples differ, so only the {len(both)} shared ones are scored."
    first = first.take(both["first"].to_numpy(), remark)
    second = second.take(both["second"].to_numpy(), remark)
    return first, second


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


def _answers_of_absent_classes(corpus: Corpus, answers: np.ndarray) -> list[str]:
    absent = answers[~np.isin(answers, corpus.classes)]
    if not len(absent) or len(corpus.classes) < 2:
        return []
    return [
        f"For {len(absent)} examples the model answered {some(sorted(set(absent)))}, which no "
        "example here has. To have it decide among the classes that occur, name them in --classes."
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
