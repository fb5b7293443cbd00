import numpy as np
import pytest
from sklearn.linear_model import Ridge as ScikitRidge

from eartune.features.extraction import Features
from eartune.features.rows import Rows
from eartune.features.sets import Frontend
from eartune.models.blending import blend, choose_shares
from eartune.models.recipe import Recipe
from eartune.models.ridge_head import BIAS_LENGTH, RidgeHead
from eartune.models.search_data import SearchData, TrainingSet
from eartune.models.tasks.classification import Classification
from eartune.models.trial import run_trial

TASK = Classification(("a", "b"))
RIDGE = {"balance": True, "scaling": "z", "clip": 3.0, "relevance": 0.0}


@pytest.mark.parametrize(("count", "width"), [(30, 80), (60, 40), (200, 5)])
def test_every_penalty_and_fold_equals_a_fit_of_its_own(count, width):
    rng = np.random.default_rng(0)
    examples = rng.normal(size=(count, width)).astype("f4")
    ideal = rng.normal(1, size=(count, 3)).astype("f4")
    importance = rng.uniform(0.5, 2, count).astype("f4")
    left_out = [np.arange(0, count, 3), np.arange(1, count, 2)]
    energy = np.average(np.square(examples).sum(1), weights=importance)
    constant = BIAS_LENGTH * np.sqrt(energy / width)
    design = np.column_stack([examples, np.full(count, constant)])
    penalties = (1.0, 0.01)
    path = RidgeHead(examples, ideal, importance).path(penalties, left_out)
    for penalty, solutions in zip(penalties, path, strict=True):
        alpha = penalty * energy * count / min(count, width)
        for unseen, solution in zip([[], *left_out], solutions, strict=True):
            rows = np.setdiff1d(np.arange(count), unseen)
            fitted = ScikitRidge(alpha, fit_intercept=False)
            fitted.fit(design[rows], ideal[rows], importance[rows])
            predictions = examples @ solution[:-1] + solution[-1]
            np.testing.assert_allclose(predictions, fitted.predict(design), atol=2e-3)


def features(values):
    return Features({"table": (Rows.of(list(values[:, None].astype("f4"))),)}, [], len(values))


def search_data(values, labels, copies=()):
    rows = np.arange(len(labels))
    folds = [(rows[rows % 4 != fold], rows[rows % 4 == fold]) for fold in range(4)]
    copies = {"noise": [features(copy) for copy in copies]}
    corpus = TrainingSet("c", features(values), labels, rows % 8, folds, copies)
    return SearchData([corpus], TASK, Frontend(sets={"table": {}}))


@pytest.mark.parametrize("relevance", [0.0, 0.3])
def test_copies_of_dev_examples_do_not_help_to_score_them(relevance):
    """With so many features, a head that saw an example's copy would know its random label."""
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(200, 600)), rng.integers(2, size=200)
    recipe = Recipe("ridge", ("table",), RIDGE | {"relevance": relevance, "augment": "noise"})
    outcome = run_trial(search_data(values, labels, [values, values]), recipe, 0)
    assert outcome.scores.dev == pytest.approx(0.5, abs=0.1)
    members = outcome.trained["c"].members
    assert len(members) == (4 if relevance else 1)
    seen = np.mean([member.predict(features(values), TASK) for member in members], axis=0)
    assert TASK.score("uar", labels, seen) > 0.95


def test_a_blend_takes_models_that_err_differently_and_no_more_than_allowed():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    data = search_data(np.zeros((400, 1)), labels)
    ideal = TASK.ideal_outputs(labels[data.dev[0]])
    first, second, third = (ideal + rng.normal(0, 0.3, ideal.shape) for _ in range(3))
    options = [[first], [first + 0.01], [second], [third], [1 - ideal]]
    shares = choose_shares(data, options, most=5)
    assert shares[4] == 0
    assert [shares[0] + shares[1], *shares[2:4]] == pytest.approx([1 / 3] * 3, abs=0.1)
    assert np.square(blend(options, shares)[0] - ideal).mean() < 0.04
    assert np.count_nonzero(choose_shares(data, options, most=2)) == 2
