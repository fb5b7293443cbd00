"""The report's table of a model's worst errors, with their audio."""

from functools import singledispatch

import numpy as np
import pandas as pd

from eartune.models.evaluation.classes import ClassEvaluation
from eartune.models.evaluation.multilabel import MultilabelEvaluation
from eartune.models.evaluation.regression import RegressionEvaluation
from eartune.models.evaluation.results import Evaluation
from eartune.search.report.audio import playable
from eartune.search.report.figures import shortened
from eartune.search.report.page import Block, Table

WORST_SHOWN = 10
TEXT_SHOWN = 200


def errors_table(result: Evaluation, name: str, *, audio: bool) -> Block:
    """The errors, worst first. The page shows the first few, and the exported table all."""
    errors, caption = _errors(result)
    if errors.empty:
        return f"No {result.noun} is misclassified."
    examples = result.corpus.examples.iloc[result.first_examples[errors.index]]
    examples = examples.set_axis(errors.index)
    if result.pools_examples:
        places = pd.DataFrame({"decision": examples["decision"]})
    else:
        places = pd.DataFrame({"row": examples["row"], "example": examples["name"]})
        if places["example"].equals("row " + places["row"].astype("str")):
            del places["example"]
    is_named = result.pools_examples and examples["decision"].equals(examples["group"])
    if result.corpus.unit != "example" and not is_named:
        places[result.corpus.unit] = examples["group"]
    frame = places.join(errors)
    texts = [shortened(" / ".join(sides), TEXT_SHOWN) for sides in examples["texts"]]
    if any(text.strip(" /") for text in texts) and not result.pools_examples:
        frame["text"] = texts

    clips = list(examples["clips"].iloc[:WORST_SHOWN]) if audio else []
    if any(len(sides) > 1 for sides in clips):
        caption += " An overlap's two sides play one after the other."
    if any(clips) and result.pools_examples:
        caption += " The audio is each decision's first clip."
    sounds = [playable(sides) for sides in clips] if any(clips) else []
    return Table(name, frame, caption, WORST_SHOWN, sounds)


@singledispatch
def _errors(result: Evaluation) -> tuple[pd.DataFrame, str]:
    """A row for each error, worst first and indexed by its decision, and the table's caption."""
    raise NotImplementedError(result.task.kind)


@_errors.register
def _of_classes(result: ClassEvaluation) -> tuple[pd.DataFrame, str]:
    labels = np.array(result.labels, object)
    decisions = np.arange(result.n)
    table = pd.DataFrame(
        {
            "true": labels[result.truth],
            "p(true)": result.probabilities[decisions, result.truth],
            "predicted": labels[result.guesses],
            "p(predicted)": result.probabilities[decisions, result.guesses],
        }
    )
    errors = table[~result.hits].sort_values("p(true)", kind="stable").round(3)
    return errors, "The errors, starting where the true class got the least probability."


@_errors.register
def _of_labels(result: MultilabelEvaluation) -> tuple[pd.DataFrame, str]:
    labels = np.array(result.task.names, object)
    is_missed = (result.truth == 1) & ~result.guesses
    is_added = (result.truth == 0) & result.guesses
    table = pd.DataFrame(
        {
            "true": [", ".join(labels[row]) for row in result.truth == 1],
            "missed": [", ".join(labels[row]) for row in is_missed],
            "wrongly given": [", ".join(labels[row]) for row in is_added],
        }
    )
    distances = np.nansum(np.abs(result.truth - result.pooled), axis=1)
    order = np.argsort(-distances, kind="stable")
    wrong = order[(is_missed | is_added).any(1)[order]]
    return table.iloc[wrong], "The errors, starting where the probabilities were furthest off."


@_errors.register
def _of_numbers(result: RegressionEvaluation) -> tuple[pd.DataFrame, str]:
    truth = pd.DataFrame(result.truth, dtype=float)
    # Errors are measured in each target's own spread, so that no unit outweighs the others.
    spreads = truth.std(ddof=0).replace(0, 1)
    sizes = ((truth - result.pooled).abs() / spreads).fillna(-1).to_numpy()
    decisions = np.argsort(-sizes.max(1), kind="stable")
    columns = sizes.argmax(1)[decisions]
    table = pd.DataFrame(
        {"true": result.truth[decisions, columns], "predicted": result.pooled[decisions, columns]},
        index=decisions,
    )
    if len(result.task.names) > 1:
        table.insert(0, "target", np.array(result.task.names, object)[columns])
    return table, "The predictions, starting with the largest error."
