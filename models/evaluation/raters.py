"""A model beside human raters: each is scored against what the other raters say."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from eartune.data_io.checks.agreement import FEWEST_RATINGS, one_against_rest
from eartune.data_io.corpus import Corpus
from eartune.models import scores

COLUMNS = ["target", "metric", "raters", "one_rater", "lowest", "highest", "model"]


def _uar(truth: np.ndarray, answers: np.ndarray) -> float:
    codes, names = pd.factorize(np.concatenate([truth, answers]))
    return scores.uar(scores.confusion(codes[: len(truth)], codes[len(truth) :], len(names)))


_OF_NUMBERS: dict[str, Callable[[Any, Any], float]] = {
    "ccc": scores.ccc,
    "pearson": scores.pearson,
    "mae": scores.mae,
}


def beside_raters(corpus: Corpus, answers: pd.DataFrame) -> pd.DataFrame:
    """For each target and metric, the mean score of one rater and of the model against the rest.

    The model stands in for each rater in turn, on that rater's examples and against the same other
    raters, so neither side has the easier reference. A rater with few ratings is left out.

    Args:
        corpus: The examples, with their `ratings`. Without those, the table has no rows.
        answers: The model's answer for each example, with a column for each target. A model of
            classes has one column, which holds their names.
    """
    pairs = one_against_rest(corpus)
    is_regression = corpus.kind == "regression"
    functions = _OF_NUMBERS if is_regression else {"uar": _uar}
    cell_type = object if corpus.kind == "classification" else float
    rows = []
    for (target, _), rated in pairs.groupby(["target", "rater"], sort=False):
        if len(rated) < FEWEST_RATINGS or rated["rest"].nunique() < 2:
            continue
        column = answers.iloc[:, 0] if corpus.kind == "classification" else answers[target]
        rest = rated["rest"].to_numpy(cell_type)
        of_rater = rated["value"].to_numpy(cell_type)
        of_model = column.to_numpy(cell_type)[rated["example"]]
        for metric, function in functions.items():
            rows.append((target, metric, function(rest, of_rater), function(rest, of_model)))
    by_rater = pd.DataFrame(rows, columns=["target", "metric", "rater", "model"])
    table = by_rater.groupby(["target", "metric"], sort=False, as_index=False).agg(
        raters=("rater", "size"),
        one_rater=("rater", "mean"),
        lowest=("rater", "min"),
        highest=("rater", "max"),
        model=("model", "mean"),
    )
    return table[COLUMNS]
