"""Finding the examples on which two models can be compared."""

from dataclasses import replace

import pandas as pd

from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.errors import InputError
from eartune.models.evaluation.results import Evaluation
from eartune.search.deployment.model import Model
from eartune.search.evaluation.parts import HeldOut
from eartune.search.evaluation.scoring import dev_evaluation


def require_comparable(first: Model, second: Model, *, check_names: bool) -> None:
    """Refuse two models whose scores mean different things."""
    models = first, second

    def refuse(what: str, sides: list[str], advice: str = "") -> None:
        lines = [f"  {model.reference}: {side}" for model, side in zip(models, sides, strict=True)]
        raise InputError("\n".join([f"the two models {what}:", *lines, advice]).strip())

    kinds = [model.classifier.task.kind for model in models]
    if kinds[0] != kinds[1]:
        refuse("predict different kinds of target", kinds)
    units = [model.classifier.record.decide_by or "example" for model in models]
    if units[0].casefold() != units[1].casefold():
        refuse("decide about different things", [f"each {unit}" for unit in units])
    if check_names and first.classes != second.classes:
        names = [", ".join(model.classes) for model in models]
        if kinds[0] == "classification":
            refuse("have different classes", names, "Name shared ones in --classes.")
        refuse("have different targets", names)


def shared_examples(first: HeldOut, second: HeldOut) -> tuple[HeldOut, HeldOut]:
    """The test examples that both have, in one order."""
    first_rows, second_rows = _shared_rows(first.corpus, second.corpus)
    if not len(first_rows):
        raise InputError("the two models' test parts share no example: name a manifest to score")
    remark = _remark(len(first_rows))
    return first.take(first_rows, remark), second.take(second_rows, remark)


def dev_pair(first: Model, second: Model) -> tuple[Evaluation, Evaluation]:
    """Both models' stored predictions for the dev examples that they share, in one order."""
    results = dev_evaluation(first), dev_evaluation(second)
    first_rows, second_rows = _shared_rows(results[0].corpus, results[1].corpus)
    if not len(first_rows):
        raise InputError("the two models' dev parts share no example: name a manifest to score")

    def narrowed(result: Evaluation, rows: Indices) -> Evaluation:
        if len(rows) < len(result.corpus):
            result = replace(result, remarks=(*result.remarks, _remark(len(rows))))
        return result.take(rows)

    return narrowed(results[0], first_rows), narrowed(results[1], second_rows)


def _shared_rows(first: Corpus, second: Corpus) -> tuple[Indices, Indices]:
    """Examples are matched by content or, as two studies may cut an overlap differently, name."""
    columns = ["name" if first.unit == "dialogue" else "key", "label"]

    def numbered(corpus: Corpus, side: str) -> pd.DataFrame:
        table = corpus.examples[columns]
        return table.assign(copy=table.groupby(columns).cumcount()).reset_index(names=side)

    both = pd.merge(numbered(first, "first"), numbered(second, "second"))
    return both["first"].to_numpy(), both["second"].to_numpy()


def _remark(count: int) -> str:
    return f"The two models' examples differ, so only the {count} shared ones are scored."
