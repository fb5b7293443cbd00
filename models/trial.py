"""One trial, as it runs on a worker: train on each fold, and score the pooled dev predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.models.cross_fitting import Predictions, best_of_others, calibrated_on_others
from eartune.models.family import (
    ClosedFormFamily,
    Diverged,
    Epoch,
    Family,
    Fit,
    Weights,
    find_family,
)
from eartune.models.folds import PreparedFold, prepare_fold
from eartune.models.member import Member
from eartune.models.outcome import Outcome, Scores, Trained
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData
from eartune.models.supervision import Stopped, Supervision, Supervisor
from eartune.models.tasks.task import Calibration


class _Fitted(NamedTuple):
    """One model, and the dev predictions that stand for it."""

    fit: Fit
    prepared: PreparedFold
    fair_predictions: Predictions
    """Each speaker's come from the epoch that was best for the other speakers. Unlike
    those of `fit`, they are in the targets' own units."""
    fold: int | None = None
    fold_weights: Sequence[Weights] = ()


def trial_seed(study_seed: int, number: int) -> int:
    """The seed of the trial with this number."""
    return int(np.random.SeedSequence([study_seed, number]).generate_state(1)[0] >> 2)


def run_trial(
    data: SearchData, recipe: Recipe, seed: int, supervision: Supervision | None = None
) -> Outcome:
    """Train and score a recipe. The same arguments give the same outcome."""
    supervisor = Supervisor(supervision or Supervision())
    family = find_family(recipe.model, data.task)
    try:
        if isinstance(family, ClosedFormFamily) and _can_share_folds(data, recipe):
            models = [_solve_all_folds(family, data, recipe, supervisor)]
        else:
            models = [
                _fit_fold(family, data, recipe, fold, seed + fold, supervisor)
                for fold in range(data.fold_count)
            ]
    except Stopped as stop:
        return Outcome("pruned", supervisor.curve, supervisor.seconds, str(stop))
    except Diverged as error:
        return Outcome("failed", supervisor.curve, supervisor.seconds, str(error))

    scores, trained = _calibrate_and_score(data, recipe, models)
    warning = next((model.fit.warning for model in models if model.fit.warning), "")
    return Outcome("complete", supervisor.curve, supervisor.seconds, "", scores, trained, warning)


def _fit_fold(
    family: Family, data: SearchData, recipe: Recipe, fold: int, seed: int, supervisor: Supervisor
) -> _Fitted:
    if fold > 0:
        supervisor.before_next_fold()
    prepared = prepare_fold(data, recipe, fold)
    epochs: list[Predictions] = []

    def report(epoch: Epoch) -> None:
        epochs.append(prepared.data.unscaled(epoch.probabilities))
        supervisor.record(fold, epoch)
        if len(epochs) < recipe.params.get("epochs", 0):
            supervisor.before_next_epoch()

    fit = family.fit(prepared.data, recipe.params, seed, report)
    scored = [corpus.folds[fold][1] for corpus in data.corpora]
    options = epochs[-1:] if fit.is_last_epoch else epochs
    return _Fitted(fit, prepared, best_of_others(data, scored, options), fold)


def _can_share_folds(data: SearchData, recipe: Recipe) -> bool:
    """Folds can share their preprocessing only if it reads no labels, as `relevance` does."""
    return data.fold_count > 1 and not recipe.params.get("relevance")


def _solve_all_folds(
    family: ClosedFormFamily, data: SearchData, recipe: Recipe, supervisor: Supervisor
) -> _Fitted:
    """One model of all training examples, scored by the models that each leave a fold out."""
    prepared = prepare_fold(data, recipe, None)
    left_out = [_left_out(data, recipe, fold) for fold in range(data.fold_count)]
    dev_inputs = [
        [
            preprocess(corpus.features.take(corpus.folds[fold][1]))
            for corpus, preprocess in zip(data.corpora, prepared.preprocessors, strict=True)
        ]
        for fold in range(data.fold_count)
    ]
    fits = []
    scores = []
    fold_weights = []
    for step, solution in enumerate(family.path(prepared.data, recipe.params, left_out), 1):
        by_fold = []
        for weights, corpora in zip(solution.without_each, dev_inputs, strict=True):
            predict = family.predictor(weights, recipe.params, prepared.data.classes)
            by_fold.append([predict(inputs) for inputs in corpora])
        fits.append(Fit(solution.weights, _pooled(by_fold)))
        fold_weights.append(solution.without_each)
        scores.append(prepared.data.score(fits[-1].probabilities))
        supervisor.record(0, Epoch(step, scores[-1], fits[-1].probabilities))
    best = int(np.argmax(scores))
    options = [prepared.data.unscaled(fit.probabilities) for fit in fits]
    fair_predictions = best_of_others(data, data.dev, options)
    return _Fitted(fits[best], prepared, fair_predictions, fold_weights=fold_weights[best])


def _left_out(data: SearchData, recipe: Recipe, fold: int) -> Indices:
    """The places of what a fold may not see, among all training examples and their copies."""
    is_unseen = []
    for corpus in data.corpora:
        versions = corpus.versions(recipe.params.get("augment"))
        is_unseen += [~np.isin(corpus.trained, corpus.folds[fold][0])] * len(versions)
    return np.flatnonzero(np.concatenate(is_unseen))


def _calibrate_and_score(
    data: SearchData, recipe: Recipe, models: Sequence[_Fitted]
) -> tuple[Scores, dict[str, Trained]]:
    uncalibrated = _pooled([model.fair_predictions for model in models])
    calibrations = [
        data.calibration(corpus, predictions, corpus.dev)
        for corpus, predictions in zip(data.corpora, uncalibrated, strict=True)
    ]
    fair: Predictions = list(map(data.calibrated, uncalibrated, calibrations))
    if data.task.calibration_changes_answers:
        fair = calibrated_on_others(data, uncalibrated)
    trained = {
        corpus.name: Trained(
            [_member(recipe, model, index, calibrations[index]) for model in models],
            fair[index],
            data.fitted_task(corpus, fair[index]),
        )
        for index, corpus in enumerate(data.corpora)
    }
    at_best_epoch = _pooled(
        [model.prepared.data.unscaled(model.fit.probabilities) for model in models]
    )
    peak = data.scores(list(map(data.calibrated, at_best_epoch, calibrations)))
    return replace(data.scores(fair), best_epoch=peak.dev), trained


def _member(recipe: Recipe, model: _Fitted, corpus: int, calibration: Calibration | None) -> Member:
    return Member(
        recipe.model,
        recipe.params,
        model.prepared.data.classes,
        model.prepared.preprocessors[corpus],
        model.fit.weights,
        calibration,
        scaling=model.prepared.data.scaling,
        fold=model.fold,
        fold_weights=model.fold_weights,
    )


def _pooled(folds: Sequence[Predictions]) -> list[Floats]:
    """Each corpus's predictions, fold after fold."""
    return [np.vstack(corpus) for corpus in zip(*folds, strict=True)]
