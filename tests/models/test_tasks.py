"""Each kind's metrics, thresholds, intervals and answers, without any training."""

import json

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from eartune.models.pruning import Point, Pruner
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.kinds import restore_task, task_settings
from eartune.models.tasks.multilabel import Multilabel
from eartune.models.tasks.regression import Regression
from eartune.models.tasks.task import OutOfFold
from eartune.models.tasks.thresholds import Requirement


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def two_classes(positive):
    return np.column_stack([1 - positive, positive]).astype("f4")


def concordance(truth, predicted):
    """Lin's own form: one less the squared distance from the diagonal, over that by chance."""
    by_chance = np.square(truth[:, None] - predicted).mean()
    return 1 - np.square(truth - predicted).mean() / by_chance


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        ("ccc", concordance),
        ("pearson", lambda *sides: stats.pearsonr(*sides).statistic),
        ("spearman", lambda *sides: stats.spearmanr(*sides).statistic),
        ("mae", metrics.mean_absolute_error),
        ("rmse", metrics.root_mean_squared_error),
    ],
)
def test_a_regression_score_is_the_mean_over_each_targets_known_values(metric, reference, rng):
    truth = rng.integers(1, 8, (60, 2)).astype("f4")
    predicted = np.round(0.7 * truth + rng.normal(size=truth.shape), 1).astype("f4")
    truth[:20, 1] = np.nan
    first = reference(truth[:, 0], predicted[:, 0])
    second = reference(truth[20:, 1], predicted[20:, 1])
    score = Regression(("a", "b")).score(metric, truth, predicted)
    assert score == pytest.approx((first + second) / 2, abs=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
def test_auc_equals_scikit_learns_even_with_ties(classes, rng):
    truth = rng.integers(classes, size=80)
    votes = rng.integers(1, 5, (80, classes)) + np.eye(classes)[truth]
    probabilities = votes / votes.sum(1, keepdims=True)
    theirs = probabilities[:, 1] if classes == 2 else probabilities
    score = Classification(tuple("abcd"[:classes])).score("auc", truth, probabilities)
    assert score == pytest.approx(metrics.roc_auc_score(truth, theirs, multi_class="ovr"))


def test_multilabel_scores_equal_scikit_learns(rng):
    truth = (rng.random((90, 3)) < [0.1, 0.3, 0.6]).astype("f4")
    probabilities = (0.3 * truth + 0.7 * rng.random(truth.shape)).astype("f4")
    task = Multilabel(("a", "b", "c"), thresholds=(0.6, 0.5, 0.4))
    guesses = probabilities >= task.thresholds
    expected = {
        "macro_f1": metrics.f1_score(truth, guesses, average="macro"),
        "auc": metrics.roc_auc_score(truth, probabilities),
        "uar": np.mean(list(map(metrics.balanced_accuracy_score, truth.T, guesses.T))),
    }
    found = {name: task.score(name, truth, probabilities) for name in task.metrics}
    assert found == pytest.approx(expected)


def test_each_labels_threshold_has_the_best_f1_on_scikit_learns_curve(rng):
    truth = (rng.random((200, 2)) < [0.1, 0.5]).astype("f4")
    probabilities = np.round(0.3 * truth + 0.7 * rng.random(truth.shape), 2).astype("f4")
    task = Multilabel(("rare", "common")).fitted(OutOfFold(truth, probabilities), truth)
    for label, guesses in enumerate(task.decide(probabilities).T):
        precision, recall, _ = metrics.precision_recall_curve(
            truth[:, label], probabilities[:, label]
        )
        best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))
        assert metrics.f1_score(truth[:, label], guesses) == pytest.approx(best)


def test_a_labels_calibration_is_a_logistic_regression(rng):
    logits = rng.normal(size=(4000, 1))
    truth = (rng.random(logits.shape) < stats.logistic.cdf(2 * logits - 1)).astype("f4")
    task = Multilabel(("a",))
    raw = task.activate(logits)
    calibrated = task.calibrate(raw, task.fit_calibration(raw, truth))
    theirs = LogisticRegression(C=1e6).fit(logits, truth[:, 0]).predict_proba(logits)
    np.testing.assert_allclose(calibrated[:, 0], theirs[:, 1], atol=0.005)


def test_calibration_gives_ccc_its_ceiling_and_rmse_the_least_squares_line(rng):
    truth = rng.normal(50, 10, (300, 1)).astype("f4")
    raw = (0.02 * truth + rng.normal(0, 0.2, truth.shape)).astype("f4")
    task = Regression(("age",))
    line = stats.linregress(raw[:, 0], truth[:, 0])
    for_ccc = task.calibrate(raw, task.fit_calibration(raw, truth, "ccc"))
    assert task.score("ccc", truth, for_ccc) == pytest.approx(line.rvalue, abs=1e-4)
    for_rmse = task.fit_calibration(raw, truth, "rmse")
    assert for_rmse[:, 0] == pytest.approx([line.slope, line.intercept], rel=1e-4)


@pytest.mark.parametrize("speakers", [20, 100])
def test_nine_in_ten_new_values_lie_in_their_interval(speakers, rng):
    """The errors are skewed, and a speaker's five clips share a part of theirs."""

    def draw(count):
        predictions = rng.normal(5, 2, (count * 5, 1)).astype("f4")
        errors = rng.normal(0, 0.5, count).repeat(5) + 1 - rng.exponential(size=count * 5)
        return OutOfFold(predictions + errors[:, None].astype("f4"), predictions)

    coverages = []
    for _ in range(150):
        dev, new = draw(speakers), draw(100)
        low, high = Regression(("y",)).fitted(dev, dev.targets).interval(new.predictions)
        coverages.append(np.mean((low <= new.targets) & (new.targets <= high)))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("key", ["specificity", "sensitivity"])
def test_a_threshold_from_few_people_meets_its_requirement_on_new_ones(key, rng):
    def draw(each):
        truth = np.arange(2 * each) % 2
        sick = stats.logistic.cdf(rng.normal(truth == 0, 1))
        return OutOfFold(truth, two_classes(1 - sick))

    task = Classification(("als", "control"))
    label = task.names.index("control" if key == "specificity" else "als")
    recalls = []
    for _ in range(300):
        dev, new = draw(29), draw(100)
        guesses = task.fitted(dev, dev.targets, Requirement(**{key: 0.9})).decide(new.predictions)
        recalls.append(np.mean(guesses[new.targets == label] == label))
    assert np.mean(recalls) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    ("names", "given", "positive"),
    [
        (("als", "control"), None, "als"),
        (("HC", "PD"), None, "PD"),
        (("depressed", "not depressed"), None, "depressed"),
        (("0", "1"), None, "1"),
        (("adult", "infant"), None, "infant"),
        (("adult", "infant"), "adult", "adult"),
    ],
)
def test_the_positive_class_is_never_the_control_unless_it_is_named(names, given, positive):
    assert names[Classification(names, given).positive_class] == positive


def test_a_person_with_many_clips_counts_once():
    task = Classification(("no", "yes"))
    units = np.array([0] * 6 + [1, 2, 2])
    truth = np.array([0] * 6 + [0, 1, 1])
    predictions = two_classes(np.array([0.1] * 6 + [0.8, 0.4, 0.8]))
    # Of two negative people, one is right. The positive one has a mean of 0.6.
    assert task.score("uar", truth, predictions, units) == 0.75
    by_person = np.bincount(units, task.example_weights(truth, units, balance=False))
    assert by_person == pytest.approx([3, 3, 3])
    balanced = np.bincount(units, task.example_weights(truth, units, balance=True))
    assert balanced == pytest.approx([2.25, 2.25, 4.5])


def test_a_decisions_probability_is_as_often_right_as_it_says(rng):
    people = np.arange(2000) % 2
    units = np.arange(2000).repeat(8)
    evidence = rng.normal(people[units] - 0.5, 2)
    clips = two_classes(stats.logistic.cdf(evidence / 4))  # These are honest for one clip.
    task = Classification(("no", "yes")).fitted(OutOfFold(people[units], clips, units), people)
    pooled = task.pool(clips, units)
    assert pooled.max(1).mean() == pytest.approx(np.mean(pooled.argmax(1) == people), abs=0.02)


@pytest.mark.parametrize(
    "task",
    [
        Classification(("a", "b"), "a", 0.25, 0.5),
        Regression(("a", "b"), ((-1.0, 2.0), (-3.0, 4.0)), (5.0, 6.0)),
        Multilabel(("a", "start"), (0.25, 0.5)),
    ],
)
def test_a_stored_task_answers_as_it_did(task):
    restored = restore_task(task.names, json.loads(json.dumps(task_settings(task))))
    assert restored == task
    answers = restored.answers(np.array([[0.25, 0.75]], "f4"))
    assert list(answers) == list(task.columns)
    expected = {
        "classification": {"label": "a", "probabilities": {"a": 0.25, "b": 0.75}},
        "regression": {
            "value": {"a": 0.25, "b": 0.75},
            "low": {"a": -0.75, "b": -2.25},
            "high": {"a": 2.25, "b": 4.75},
        },
        "multilabel": {
            "label": "a;start",
            "labels": ["a", "start"],
            "probabilities": {"a": 0.25, "start": 0.75},
        },
    }
    assert task.nested(answers.iloc[0]) == expected[task.kind]


@pytest.mark.parametrize("unit", [0.001, 1000])
def test_pruning_by_an_error_does_not_depend_on_its_unit(unit):
    def curve(error):
        return [Point(fold, 1, -error * unit) for fold in range(2)]

    pruner = Pruner([curve(1.0)] * 5)
    assert pruner.after_fold(curve(1.2))
    assert not pruner.after_fold(curve(1.01))
    assert not pruner.after_fold(curve(0.5))
