"""How well raters agree, which bounds what a model can learn from their ratings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Corpus, Kind

FEWEST_RATINGS = 10
"""A rater with fewer than these has no meaningful score against the others."""


@dataclass(frozen=True)
class Agreement:
    """The raters' agreement on one target. A figure is None where too few clips share raters."""

    target: str
    raters: int
    ratings_per_example: float
    alpha: float | None
    """Krippendorff's alpha, for interval data if the ratings are numbers, and else for nominal."""
    one_against_rest: float | None
    """The mean over raters of Pearson's r with the others' mean, or for classes and labels, of the
    UAR against the others' majority."""


def agreement(corpus: Corpus) -> list[Agreement]:
    """The agreement on each of a corpus's targets, or nothing if it has no ratings."""
    if corpus.ratings is None:
        return []
    pairs = one_against_rest(corpus)
    return [
        Agreement(
            target=str(target),
            raters=ratings["rater"].nunique(),
            ratings_per_example=len(ratings) / ratings["example"].nunique(),
            alpha=krippendorff_alpha(ratings, nominal=corpus.kind != "regression"),
            one_against_rest=_mean_score(pairs[pairs["target"] == target], corpus.kind),
        )
        for target, ratings in corpus.ratings.groupby("target", sort=False)
    ]


def one_against_rest(corpus: Corpus) -> pd.DataFrame:
    """The corpus's ratings, with `rest`: what the same example's other raters say.

    That is their mean for numbers, and their majority for classes and labels. A rating is left out
    if there are no others, or if their vote is a tie.
    """
    ratings = corpus.ratings
    if ratings is None:
        return pd.DataFrame(columns=["example", "rater", "target", "value", "rest"])
    if corpus.kind == "classification":
        return ratings.merge(_majority_of_others(ratings), on=["example", "rater"])
    values = ratings["value"].astype(float)
    of_example = values.groupby([ratings["example"], ratings["target"]])
    others = of_example.transform("size") - 1
    rest = (of_example.transform("sum") - values) / others.where(others > 0)
    if corpus.kind == "multilabel":
        rest = rest.round().where(rest != 0.5)
    return ratings.assign(rest=rest).dropna(subset="rest").reset_index(drop=True)


def krippendorff_alpha(ratings: pd.DataFrame, *, nominal: bool) -> float | None:
    """One minus the disagreement within examples over that between any two ratings.

    >>> ratings = pd.DataFrame({"example": [0, 0, 1, 1], "value": [1, 1, 5, 5]})
    >>> krippendorff_alpha(ratings, nominal=False)
    1.0
    """
    ratings = ratings[ratings["example"].duplicated(keep=False)]
    if ratings["value"].nunique() < 2:
        return None
    # The squared distance between one-hot rows is the same for any two different classes.
    values = pd.get_dummies(ratings["value"]) if nominal else ratings[["value"]]
    values = values.astype(float)
    by_example = values.groupby(ratings["example"])
    within = (by_example.var().sum(axis=1) * by_example.size()).sum() / len(values)
    return float(1 - within / values.var().sum())


def _majority_of_others(votes: pd.DataFrame) -> pd.DataFrame:
    by_rater = votes.groupby(["example", "rater", "value"]).size().unstack(fill_value=0)
    others = by_rater.groupby("example").transform("sum") - by_rater
    most = others.max(axis=1)
    is_clear = (others.eq(most, axis=0).sum(axis=1) == 1) & (most > 0)
    return others.idxmax(axis=1)[is_clear].reset_index(name="rest")


def _mean_score(pairs: pd.DataFrame, kind: Kind) -> float | None:
    scores = []
    for _, rated in pairs.groupby("rater"):
        if len(rated) < FEWEST_RATINGS or rated["rest"].nunique() < 2:
            continue
        if kind != "regression":
            scores.append((rated["value"] == rated["rest"]).groupby(rated["rest"]).mean().mean())
        elif rated["value"].nunique() > 1:
            scores.append(rated["value"].corr(rated["rest"]))
    return float(np.mean(scores)) if scores else None
