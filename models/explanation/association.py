"""How far plain acoustic measures account for the outputs of a model that never reads them."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import RidgeCV

from eartune.data_io.corpus import Floats, Indices
from eartune.features.glossary import meaning_of
from eartune.features.normalisation import Scaler
from eartune.models.explanation.effects import Changes, direction, rank_stability
from eartune.models.explanation.results import Factor
from eartune.models.explanation.scales import on_open_scale
from eartune.models.tasks.task import Task

PENALTIES = np.logspace(-1, 5, 13)
LARGEST_Z_SCORE = 3.0


class Association(NamedTuple):
    features: list[Factor]
    groups: list[Factor]
    accounted: float
    """The share of the outputs' variance that all the measures account for together."""


class _Fit(NamedTuple):
    """The share of the outputs' variance that a regression accounts for on unseen speakers."""

    overall: float
    by_fold: list[float]


def associate(
    measures: Floats, names: Sequence[str], predictions: Floats, task: Task, folds: Indices
) -> Association:
    """Regress a model's predictions on measures of the same clips, one fold after another.

    Args:
        measures: Clips × measures.
        names: The name of each measure.
        predictions: The model's predictions for those clips.
        task: What it predicts.
        folds: The fold of each clip. There must be two or more.
    """
    measures = _standardised(measures)
    outputs = _standardised(on_open_scale(predictions, task))
    held_out = [folds == fold for fold in np.unique(folds)]
    meanings = list(map(meaning_of, names))

    features = []
    for column, (name, meaning) in enumerate(zip(names, meanings, strict=True)):
        fit = _fit(measures[:, [column]], outputs, held_out)
        changes = [Changes(measures[rows, column], outputs[rows]) for rows in held_out]
        found = asdict(direction(changes, task.names))
        factor = _factor(name, meaning.group, fit)
        features.append(replace(factor, description=meaning.description, **found))

    group_of_measure = np.array([meaning.group for meaning in meanings])
    fits = {
        group: _fit(measures[:, group_of_measure == group], outputs, held_out)
        for group in np.unique(group_of_measure).tolist()
    }
    stabilities = rank_stability(
        [fit.overall for fit in fits.values()], [fit.by_fold for fit in fits.values()]
    )
    groups = []
    for (group, fit), stability in zip(fits.items(), stabilities, strict=True):
        size = int(np.count_nonzero(group_of_measure == group))
        groups.append(replace(_factor(group, group, fit), size=size, stability=stability))
    for factors in (features, groups):
        factors.sort(key=lambda factor: factor.importance, reverse=True)
    return Association(features, groups, _fit(measures, outputs, held_out).overall)


def _standardised(values: Floats) -> Floats:
    return np.nan_to_num(Scaler.fit([values], "z", LARGEST_Z_SCORE)(values))


def _fit(measures: Floats, outputs: Floats, held_out: Sequence[np.ndarray]) -> _Fit:
    errors = []
    totals = []
    for rows in held_out:
        ridge = RidgeCV(PENALTIES).fit(measures[~rows].astype(float), outputs[~rows])
        predicted = ridge.predict(measures[rows]).reshape(outputs[rows].shape)
        errors.append(float(np.square(predicted - outputs[rows]).sum()))
        totals.append(float(np.square(outputs[rows] - outputs[~rows].mean(axis=0)).sum()))
    return _Fit(_accounted(sum(errors), sum(totals)), list(map(_accounted, errors, totals)))


def _accounted(error: float, total: float) -> float:
    """A regression that does worse than the mean accounts for nothing."""
    return max(1 - error / total, 0.0) if total else 0.0


def _factor(name: str, group: str, fit: _Fit) -> Factor:
    low, high = min(fit.by_fold), max(fit.by_fold)
    return Factor(name, group, fit.overall, low, high, "association")
