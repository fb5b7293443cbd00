"""The report's section on one model's predictions: scores, raters, groups and errors."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from eartune.models.evaluation.classes import ClassEvaluation
from eartune.models.evaluation.regression import RegressionEvaluation
from eartune.models.evaluation.results import Evaluation
from eartune.search.report.class_results import class_blocks, label_blocks
from eartune.search.report.errors import errors_table
from eartune.search.report.page import Block, Facts, Note, Table
from eartune.search.report.prose import listed, score_text
from eartune.search.report.regression_results import regression_blocks
from eartune.search.storage.home import file_name

GROUPS_SHOWN = 20
DETAIL_NOTES_SHOWN = 4
Groups = Mapping[str, Evaluation]
_BLOCKS_OF_KIND: dict[str, Callable[[Any, str, str], list[Block]]] = {
    "classification": class_blocks,
    "regression": regression_blocks,
    "multilabel": label_blocks,
}


def prediction_blocks(
    result: Evaluation, part: str, stem: str, by: Mapping[str, Groups], *, audio: bool
) -> list[Block]:
    """The results on one part, which is dev or test. `stem` starts each exported file's name."""
    notes = [*result.general_notes, *result.detail_notes[:DETAIL_NOTES_SHOWN]]
    if len(result.detail_notes) > DETAIL_NOTES_SHOWN:
        notes.append("The same holds for others: see the tables.")
    blocks: list[Block] = [_facts(result), *map(Note, notes), _scores(result, f"{stem}-scores")]
    blocks += kind_blocks(result, part, stem)
    if not result.raters.empty:
        blocks.append(_raters(result, f"{stem}-raters"))
    for column, groups in by.items():
        name = column if column == result.corpus.unit else file_name(column)
        blocks.append(_groups(column, groups, f"{stem}-by-{name}"))
    return [*blocks, errors_table(result, f"{stem}-errors", audio=audio)]


def kind_blocks(result: Evaluation, part: str, stem: str) -> list[Block]:
    """The figures and tables that suit the kind of target, such as a confusion matrix.

    Where `part` is dev, their captions say what was fitted on these same examples.
    """
    return _BLOCKS_OF_KIND[result.task.kind](result, part, stem)


def _facts(result: Evaluation) -> Facts:
    bounds = result.score_ci
    facts = {
        result.metric_title: score_text(result.score),
        "95% interval": f"{bounds[0]:.3f} to {bounds[1]:.3f}" if bounds else "none",
    }
    if result.pools_examples:
        facts["decisions"] = str(result.n)
    facts["examples"] = str(len(result.corpus))
    if result.speakers:
        facts[f"{result.corpus.unit}s"] = str(result.speakers)
    return Facts({title[0].upper() + title[1:]: value for title, value in facts.items()})


def _scores(result: Evaluation, name: str) -> Table:
    frame = result.to_frame().dropna(axis="columns", how="all")
    frame["metric"] = frame["metric"].map(result.title)
    headers = {"low": "95% low", "high": "95% high", "baseline": "training mean"}
    caption = "Every score."
    if isinstance(result, RegressionEvaluation):
        caption = "Every score, beside that of always predicting the mean of the training data."
    elif isinstance(result, ClassEvaluation) and result.positive is not None:
        caption += f" The positive class is {result.positive}."
    return Table(name, frame.rename(columns=headers), caption)


def _raters(result: Evaluation, name: str) -> Table:
    frame = result.raters.assign(metric=result.raters["metric"].map(result.title))
    if frame["target"].nunique() == 1:
        frame = frame.drop(columns="target")
    rest = "mean" if isinstance(result, RegressionEvaluation) else "majority"
    caption = (
        f"One rater against the {rest} of the others, on average and at the extremes. The model "
        "takes each rater's place in turn, on the same clips."
    )
    return Table(name, frame.rename(columns={"one_rater": "one rater"}), caption)


def _groups(column: str, groups: Groups, name: str) -> Table:
    first = next(iter(groups.values()))
    is_regression = isinstance(first, RegressionEvaluation)
    # A correlation is low wherever the true values vary little, so numbers are ranked by error.
    metric = "mae" if is_regression else first.metric
    scores = pd.Series({value: result.scores[metric] for value, result in groups.items()})
    order = scores.sort_values(ascending=not is_regression, kind="stable").index
    results = [groups[value] for value in order]
    frame = pd.DataFrame(map(_group_row, results)).dropna(axis="columns", how="all")
    frame.insert(0, column, [value or "(empty)" for value in order], allow_duplicates=True)
    if is_regression:
        caption = (
            f"Results by {column}, starting with the largest MAE. Correlations are low wherever "
            "the true values vary little."
        )
    else:
        caption = f"Results by {column}, worst first, each over the classes that it has."
    reasons = dict.fromkeys(result.why_no_interval for result in results if result.why_no_interval)
    if reasons:
        caption += f" There is no interval for a row with {listed(reasons, 'or')}."
    return Table(name, frame, caption, GROUPS_SHOWN)


def _group_row(result: Evaluation) -> dict[str, float]:
    low, high = result.score_ci or (np.nan, np.nan)
    row: dict[str, float] = {f"{result.noun}s": result.n}
    if isinstance(result, ClassEvaluation):
        row["classes"] = len(np.unique(result.truth))
    row |= {result.metric_title: result.score, "95% low": low, "95% high": high}
    return row | result.other_scores
