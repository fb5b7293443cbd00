from typing import ClassVar

import numpy as np
import pytest

from eartune.features.extraction import Features
from eartune.features.rows import Rows
from eartune.features.sets import Frontend
from eartune.models import trial
from eartune.models.family import Epoch, Family, Fit
from eartune.models.pruning import Point, Pruner
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData, TrainingSet
from eartune.models.tasks.classification import Classification, softmax


def curve(scores, work=1, fold=0):
    return [Point(fold, work * epoch, score) for epoch, score in enumerate(scores, start=1)]


PEERS = Pruner([curve([0.3, 0.4, 0.5, 0.6, 0.7, 0.7, 0.7, 0.7, 0.8, 0.8, 0.9, 0.9])] * 4)


def test_a_stalled_trial_is_pruned_and_a_slow_starter_is_not():
    assert PEERS.after_epoch(curve([0.3, 0.4, 0.4, 0.4]))
    assert not PEERS.after_epoch(curve([0.1, 0.12, 0.14, 0.16]))
    assert not PEERS.after_epoch(curve([0.1, 0.1, 0.1]))
    assert not Pruner(PEERS.peers[:3]).after_epoch(curve([0.1] * 8))


def test_trials_are_compared_at_equal_examples_seen():
    assert not PEERS.after_epoch(curve([0.65] * 4))
    assert PEERS.after_epoch(curve([0.65] * 4, work=3))


def test_one_unlucky_fold_prunes_nothing():
    pruner = Pruner([curve([0.8]) + curve([0.8], fold=1)] * 4)
    assert not pruner.after_fold(curve([0.7]))
    assert not pruner.after_fold(curve([0.7]) + curve([0.9], fold=1))
    assert pruner.after_fold(curve([0.7]) + curve([0.7], fold=1))


class Guesser(Family):
    """Guesses anew in each of many epochs, and keeps the luckiest."""

    parameters: ClassVar = {}

    def fit(self, data, params, seed, report):
        rng, epochs = np.random.default_rng(seed), []
        for work in range(1, 51):
            guesses = [softmax(rng.normal(size=(dev.count, 2))) for dev in data.dev]
            epochs.append(Epoch(work, data.score(guesses), guesses))
            report(epochs[-1])
        return Fit({}, max(epochs, key=lambda epoch: epoch.score).probabilities)

    def predictor(self, weights, params, classes):
        raise NotImplementedError


def material(name, shift, seed=0):
    labels, rows = np.arange(120) % 2, np.arange(120)
    values = np.random.default_rng(seed).normal(size=(120, 1, 3)) + shift * labels[:, None, None]
    features = Features({"table": (Rows.of(list(values.astype("f4"))),)}, [], 120)
    return TrainingSet(
        name, features, labels, rows // 20, [(rows[:60], rows[60:]), (rows[60:], rows[:60])]
    )


TASK = Classification(("a", "b"))
FRONTEND = Frontend(sets={"table": {}})
ENCODING = {"scaling": "z", "clip": 5, "relevance": 0}
SVM = {"kernel": "linear", "C": 1, "loss": "squared_hinge", "mixup_k": 0, "balance": True}
SVM["max_iterations"] = 1000


def test_the_best_of_many_epochs_does_not_flatter_the_dev_score(monkeypatch):
    monkeypatch.setattr(trial, "find_family", lambda *_: Guesser())
    problem, recipe = (
        SearchData([material("c", 0)], TASK, FRONTEND),
        Recipe("x", ("table",), ENCODING),
    )
    outcomes = [trial.run_trial(problem, recipe, 2 * seed) for seed in range(15)]
    assert np.mean([outcome.scores.best_epoch for outcome in outcomes]) > 0.6
    assert np.mean([outcome.scores.dev for outcome in outcomes]) == pytest.approx(0.5, abs=0.04)


def test_the_objective_is_the_mean_of_the_corpora_or_the_targets():
    corpora, recipe = (
        [material("easy", 9), material("hard", 0, 1)],
        Recipe("svm", ("table",), SVM | ENCODING),
    )
    mean, target = (
        trial.run_trial(SearchData(corpora, TASK, FRONTEND, target=name), recipe, 0).scores
        for name in (None, "hard")
    )
    assert mean.by_corpus["easy"] > mean.by_corpus["hard"] + 0.2
    assert mean.dev == pytest.approx(sum(mean.by_corpus.values()) / 2)
    assert target.dev == mean.by_corpus["hard"]


def test_each_dev_prediction_comes_from_the_fold_that_did_not_train_on_it():
    corpus = material("c", 1)
    outcome = trial.run_trial(
        SearchData([corpus], TASK, FRONTEND),
        Recipe("svm", ("table",), SVM | ENCODING),
        0,
    )
    members = zip(outcome.trained["c"].members, corpus.folds, strict=True)
    expected = [member.predict(corpus.features.take(dev), TASK) for member, (_, dev) in members]
    np.testing.assert_allclose(outcome.trained["c"].predictions, np.vstack(expected), atol=1e-6)
    assert not np.allclose(
        *(member.preprocessor.scaler.centre for member in outcome.trained["c"].members)
    )
