"""Training a finished trial once more, on its training and dev examples together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice

from eartune.data_io.corpus import Floats
from eartune.models.family import ClosedFormFamily, Epoch, Family, Weights, find_family
from eartune.models.folds import PreparedFold, prepare_fold
from eartune.models.member import Member
from eartune.models.pruning import Curve
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData


def refit(
    data: SearchData, recipe: Recipe, seed: int, curve: Curve, earlier: Mapping[str, Member]
) -> dict[str, list[Member]]:
    """Train a trial on all its examples, with every choice that it made on dev held fixed.

    A network that was searched on folds stays an average of as many networks. Each keeps the
    epoch that was best in its fold. Any other family gives one model.

    Args:
        data: What the trial was given.
        recipe: The trial's settings.
        seed: The trial's seed.
        curve: The trial's dev scores, from which its epochs are taken.
        earlier: For each corpus that needs a model, any one of the trial's members. Its
            calibration is kept, since that can be fitted only on unseen examples.

    Returns:
        The new members for each of those corpora.
    """
    family = find_family(recipe.model, data.task)
    prepared = prepare_fold(data.undivided(), recipe, 0)
    by_fold = groupby(curve, key=lambda point: point.fold)
    folds = [[point.score for point in points] for _, points in by_fold]
    if isinstance(family, ClosedFormFamily):
        models = [_solve(family, prepared, recipe, folds)]
    else:
        has_epochs = len(curve) > len(folds)
        replayed = folds if has_epochs else folds[:1]
        replay = _Replay(family, prepared, recipe)
        models = [replay.fit(seed + fold, scores) for fold, scores in enumerate(replayed)]
    return {
        corpus.name: [
            replace(
                earlier[corpus.name],
                preprocessor=preprocessor,
                weights=weights,
                scaling=prepared.data.scaling,
                fold=None,
                fold_weights=(),
            )
            for weights in models
        ]
        for corpus, preprocessor in zip(data.corpora, prepared.preprocessors, strict=True)
        if corpus.name in earlier
    }


def _solve(
    family: ClosedFormFamily,
    prepared: PreparedFold,
    recipe: Recipe,
    folds: Sequence[Sequence[float]],
) -> Weights:
    """The solution at the strength of regularisation that was best over the folds."""
    totals = [sum(scores) for scores in zip(*folds, strict=True)]
    path = family.path(prepared.data, recipe.params, left_out=())
    return next(islice(path, totals.index(max(totals)), None)).weights


class _Replay:
    """Trains models that are told the search's dev scores in place of their own.

    They then lower their learning rate when the search did, and keep the same epoch.
    """

    def __init__(self, family: Family, prepared: PreparedFold, recipe: Recipe) -> None:
        self._family = family
        self._recipe = recipe
        # A family may keep copies of the data in its memo, so one `score` must serve every fit.
        self._data = replace(prepared.data, score=self._earlier_score)
        self._scores: Sequence[float] = ()
        self._reported: list[Epoch] = []

    def fit(self, seed: int, scores: Sequence[float]) -> Weights:
        self._scores = scores
        self._reported = []
        params = dict(self._recipe.params)
        # Later epochs would be thrown away. A cosine schedule needs their number for its shape.
        if params.get("schedule") == "plateau":
            params["epochs"] = scores.index(max(scores)) + 1
        return self._family.fit(self._data, params, seed, self._reported.append).weights

    def _earlier_score(self, predictions: Sequence[Floats]) -> float:
        epoch = len(self._reported)
        return self._scores[epoch] if epoch < len(self._scores) else -math.inf
