"""One trial, as it runs on a worker: train on each fold, and score the pooled dev predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.preprocessing import Preprocessor
from eartune.models.cross_fitting import Predictions, best_of_others
from eartune.models.family import ClosedFormFamily, Diverged, Epoch, Family, Fit, find_family
from eartune.models.folds import all_training_rows, prepare_fold
from eartune.models.member import Member
from eartune.models.outcome import Outcome, Trained
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData
from eartune.models.supervision import Stopped, Supervision, Supervisor


class _Fitted(NamedTuple):
    """One model, and the dev predictions that stand for it."""

    fit: Fit
    preprocessors: Sequence[Preprocessor]
    fair_predictions: Predictions
    """Each speaker's come from the epoch that was best for the other speakers."""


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

    labels = data.dev_labels
    fair_predictions = _pooled([model.fair_predictions for model in models])
    at_best_epoch = data.scores(labels, _pooled([model.fit.probabilities for model in models]))
    scores = replace(data.scores(labels, fair_predictions), best_epoch=at_best_epoch.dev)
    trained = {
        corpus.name: _calibrated(data, recipe, models, index, fair_predictions[index])
        for index, corpus in enumerate(data.corpora)
    }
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
        epochs.append(epoch.probabilities)
        supervisor.record(fold, epoch)
        if len(epochs) < recipe.params.get("epochs", 0):
            supervisor.before_next_epoch()

    fit = family.fit(prepared.data, recipe.params, seed, report)
    scored = [corpus.folds[fold][1] for corpus in data.corpora]
    return _Fitted(fit, prepared.preprocessors, best_of_others(data, scored, epochs))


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
    for step, solution in enumerate(family.path(prepared.data, recipe.params, left_out), 1):
        by_fold = []
        for weights, corpora in zip(solution.without_each, dev_inputs, strict=True):
            predict = family.predictor(weights, recipe.params, prepared.data.classes)
            by_fold.append([predict(inputs) for inputs in corpora])
        fits.append(Fit(solution.weights, _pooled(by_fold)))
        score = prepared.data.score(fits[-1].probabilities)
        supervisor.record(0, Epoch(step, score, fits[-1].probabilities))
    best = max(fits, key=lambda fit: prepared.data.score(fit.probabilities))
    scored = [corpus.dev for corpus in data.corpora]
    options = [fit.probabilities for fit in fits]
    return _Fitted(best, prepared.preprocessors, best_of_others(data, scored, options))


def _left_out(data: SearchData, recipe: Recipe, fold: int) -> Indices:
    """The places of what a fold may not see, among all training examples and their copies."""
    is_unseen = []
    for corpus, rows in zip(data.corpora, all_training_rows(data), strict=True):
        versions = corpus.versions(recipe.params.get("augment"))
        is_unseen += [~np.isin(rows, corpus.folds[fold][0])] * len(versions)
    return np.flatnonzero(np.concatenate(is_unseen))


def _calibrated(
    data: SearchData, recipe: Recipe, models: Sequence[_Fitted], corpus: int, predictions: Floats
) -> Trained:
    calibration = data.task.fit_calibration(predictions, data.dev_labels[corpus])
    members = [
        Member(
            recipe.model,
            recipe.params,
            len(data.task.names),
            model.preprocessors[corpus],
            model.fit.weights,
            calibration,
        )
        for model in models
    ]
    return Trained(members, data.task.calibrate(predictions, calibration))


def _pooled(folds: Sequence[Predictions]) -> list[Floats]:
    """Each corpus's predictions, fold after fold."""
    return [np.vstack(corpus) for corpus in zip(*folds, strict=True)]
