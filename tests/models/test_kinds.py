"""Families and trials on regression, multi-label data, soft labels and decisions."""

from dataclasses import replace

import numpy as np
import pytest
from encoders import REFERENCES
from network_inputs import as_sequences, identity_scaler, params_of
from sklearn.feature_selection import r_regression
from sklearn.linear_model import Ridge
from sklearn.svm import SVC, SVR

from eartune.features.encoders.embeddings import Embeddings
from eartune.features.extraction import Features
from eartune.features.inputs import Tokens, Vectors
from eartune.features.relevance import fisher_ratios
from eartune.features.rows import Rows
from eartune.features.sets import Frontend
from eartune.models.blending import choose_shares
from eartune.models.family import TrainingData, find_family
from eartune.models.member import mean_predictions
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData, TrainingSet
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.multilabel import Multilabel
from eartune.models.tasks.regression import Regression
from eartune.models.trial import run_trial

REGRESSION = Regression(("a", "b"))
MULTILABEL = Multilabel(("a", "b"))
PREPROCESSING = {"scaling": "z", "clip": 5.0, "relevance": 0.0}
NETWORK = {"width_1": 16, "width_2": 16, "learning_rate": 0.02, "batch_size": 16, "epochs": 8}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def features(values):
    return Features({"table": (Rows.of(list(values[:, None].astype("f4"))),)}, [], len(values))


def vectors(values):
    (rows,) = features(values).numeric["table"]
    scaler = identity_scaler(values.shape[1])
    return Vectors(len(values), [(rows, None)], scaler, scaler.gain)


def search_data(task, values, labels, metric=None, **others):
    rows = np.arange(len(labels))
    folds = [(rows[rows % 3 != fold], rows[rows % 3 == fold]) for fold in range(3)]
    corpus = TrainingSet("c", features(values), labels, rows % 30, folds, **others)
    metric = metric or next(iter(task.metrics))
    return SearchData([corpus], task, Frontend(sets={"table": {}}), metric)


def recipe(model, **changes):
    return Recipe(model, ("table",), params_of(model, **PREPROCESSING | changes))


def draw_targets(task, causes, rng):
    """Two targets that follow the two columns of `causes`. The second is missing in a third."""
    if task.kind == "regression":
        targets = causes * [1000, 0.01] + [5000, -3]
    else:
        targets = causes > [0.8, -0.3]
    targets = targets.astype("f4")
    targets[rng.random(len(targets)) < 1 / 3, 1] = np.nan
    return targets


@pytest.mark.parametrize("task", [REGRESSION, MULTILABEL])
@pytest.mark.parametrize(
    ("model", "width", "changes"),
    [
        ("ridge", 6, {}),
        ("ridge", 200, {"relevance": 0.3}),
        ("svm", 6, {"C": 1, "mixup_k": 1}),
        ("svm", 200, {"C": 0.01, "mixup_k": 1}),
        ("svm", 6, {"C": 10, "kernel": "rbf", "gamma": 0.1, "loss": "hinge"}),
        ("dnn", 6, NETWORK | {"mixup_k": 1}),
    ],
)
def test_a_trial_predicts_new_examples_in_the_targets_own_terms(task, model, width, changes, rng):
    loadings = rng.normal(size=(2, width))

    def draw(count):
        causes = rng.normal(size=(count, 2))
        values = causes @ loadings + rng.normal(0, 0.1, (count, width))
        return values, draw_targets(task, causes, rng)

    values, targets = draw(150)
    copies = {"noise": [features(values + rng.normal(0, 0.1, values.shape))]}
    augment = "noise" if model == "ridge" else "none"
    data = search_data(task, values, targets, copies=copies)
    outcome = run_trial(data, recipe(model, augment=augment, **changes), 0)
    members, _, fitted = outcome.trained["c"]
    new_values, new_targets = draw(300)
    predictions = mean_predictions(members, features(new_values), fitted)
    assert outcome.scores.dev > 0.85
    assert fitted.score(data.metric, new_targets, predictions) > 0.85


@pytest.mark.parametrize(
    ("model", "task"),
    [
        ("lstm", REGRESSION),
        ("attention", MULTILABEL),
        ("finetune", REGRESSION),
        ("e2e", MULTILABEL),
        ("text-cnn", REGRESSION),
    ],
)
def test_a_network_of_sequences_learns_targets_with_gaps(model, task, rng):
    causes = rng.integers(2, size=(64, 2)) * 2.0 - 1
    targets = draw_targets(task, causes, rng)
    if task.kind == "regression":
        centres, spreads = task.scaling(targets)
        targets = (targets - centres) / spreads
    if model == "text-cnn":
        words = np.tile((causes > 0) + np.array([2, 4]), 4).astype("f4")
        inputs = Tokens(words[:, None], words=6)
    else:
        clips = (causes @ rng.normal(size=(2, 16)))[:, None] + rng.normal(size=(64, 20, 16))
        extractor = Embeddings(model=REFERENCES / "whisper", layers=(1,))
        inputs = as_sequences(clips, 50, extractor=extractor if model == "finetune" else None)
    metric = "ccc" if task.kind == "regression" else "auc"
    data = TrainingData(
        [inputs], [targets], [inputs], task, lambda dev: task.score(metric, targets, dev[0])
    )
    family = find_family(model, task)
    params = params_of(model, **NETWORK, window=0.4, mixup_k=1, projection=16)
    weights = family.fit(data, params, 0, lambda _: None).weights
    assert data.score([family.predictor(weights, params, 2)(inputs)]) > 0.85


def fit_svm(task, train, targets, dev, **changes):
    data = TrainingData([vectors(train)], [targets], [vectors(dev)], task, lambda _: 0)
    params = params_of("svm", C=0.05, balance=False, **changes)
    return find_family("svm", task).fit(data, params, 0, lambda _: None).probabilities[0]


@pytest.mark.parametrize(
    ("loss", "reference"), [("hinge", SVR(kernel="linear", C=0.05)), ("squared_hinge", Ridge(10))]
)
def test_each_targets_svm_is_scikit_learns_on_the_known_rows(loss, reference, rng):
    train, dev = rng.normal(size=(2, 50, 80))
    targets = train[:, :2].astype("f4")
    targets[:15, 1] = np.nan
    ours = fit_svm(REGRESSION, train, targets, dev, loss=loss)
    theirs = reference.fit(train[15:], targets[15:, 1]).predict(dev)
    np.testing.assert_allclose(ours[:, 1], theirs, atol=2e-3)


def test_each_labels_svm_is_scikit_learns(rng):
    train, dev = rng.normal(size=(2, 50, 80))
    targets = (train[:, :2] > 0).astype("f4")
    ours = fit_svm(MULTILABEL, train, targets, dev, loss="hinge")
    machines = [SVC(kernel="linear", C=0.05).fit(train, label) for label in targets.T]
    theirs = np.column_stack([machine.decision_function(dev) for machine in machines])
    np.testing.assert_allclose(ours, MULTILABEL.activate(theirs), atol=2e-3)


def test_relevance_for_a_number_follows_its_correlation(rng):
    values = rng.normal(size=(200, 3))
    target = (values @ [2, 1, 0] + rng.normal(size=200)).astype("f4")
    squared = r_regression(values, target) ** 2
    ratios = fisher_ratios([vectors(values)], [target[:, None]])
    np.testing.assert_allclose(ratios, squared / (1 - squared), rtol=0.01, atol=0.002)


@pytest.mark.parametrize("model", ["ridge", "svm"])
def test_an_error_is_minimised_and_noise_gains_nothing_from_calibration(model, rng):
    values = rng.normal(size=(150, 40))
    task = Regression(("y",))
    signal = (values[:, :1] * 10 + 100).astype("f4")
    scores = run_trial(search_data(task, values, signal, "rmse"), recipe(model, C=10), 0).scores
    assert 0 < scores.dev < 1
    assert scores.merit() == -scores.dev
    noise = rng.permutation(signal)
    chance = run_trial(search_data(task, values, noise, "rmse"), recipe(model, C=10), 0).scores
    assert chance.dev > 0.99 * noise.std()


def test_a_blend_weighs_targets_alike_whatever_their_units(rng):
    causes = rng.normal(size=(300, 2))
    targets = draw_targets(REGRESSION, causes, rng)
    data = search_data(REGRESSION, causes, targets)
    truth = np.nan_to_num(targets[data.dev[0]])
    units = np.array([1000, 0.01])
    options = [
        [truth + rng.normal(0, errors, truth.shape) * units] for errors in ([0.1, 3], [0.3, 0.3])
    ]
    assert choose_shares(data, options, most=1) == [0, 1]


@pytest.mark.parametrize("model", ["ridge", "svm", "dnn"])
def test_raters_doubts_reach_the_model(model, rng):
    """Every clip's majority is `b`. The raters doubt it only where the feature is high."""
    values = rng.normal(size=(90, 1))
    doubt = np.where(values[:, 0] > 0, 0.45, 0).astype("f4")
    task = Classification(("a", "b"))
    data = TrainingData(
        [vectors(values)],
        [np.ones(90, np.intp)],
        [vectors(values)],
        task,
        lambda dev: np.corrcoef(dev[0][:, 0], doubt)[0, 1],
        soft_labels=[np.column_stack([doubt, 1 - doubt])],
    )
    params = params_of(model, C=1, **NETWORK)
    fit = find_family(model, task).fit(data, params, 0, lambda _: None)
    assert data.score(fit.probabilities) > 0.7


def test_one_persons_many_clips_do_not_drown_the_others(rng):
    """One person in thirty has most of the clips, and runs against everyone else."""
    people = np.r_[np.arange(30), np.zeros(300, int)]
    values = np.where(people % 2, 1.0, -1.0)[:, None] + rng.normal(0, 0.1, (len(people), 1))
    labels = np.where(people == 0, 3.0, values[:, 0]).astype("f4")[:, None]
    task = Regression(("y",))
    by_clip = search_data(task, values, labels)
    folds = [
        (np.flatnonzero(people % 3 != fold), np.flatnonzero(people % 3 == fold))
        for fold in range(3)
    ]
    corpus = replace(by_clip.corpora[0], groups=people, folds=folds)

    def slope(units):
        data = replace(by_clip, corpora=[replace(corpus, units=units)])
        (member,) = run_trial(data, recipe("ridge"), 0).trained["c"].members
        return member.weights["kernel"].item()

    assert slope(None) < 0 < slope(people)
