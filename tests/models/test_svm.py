import numpy as np
import pytest
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC

from eartune.features.inputs import Vectors
from eartune.features.normalisation import Scaler
from eartune.features.rows import Rows
from eartune.models.family import TrainingData
from eartune.models.svm import Svm
from eartune.models.tasks.classification import Classification, softmax

PLAIN = {"kernel": "linear", "C": 0.01, "loss": "squared_hinge", "gamma": 1, "mixup_k": 0}


def vectors(values):
    width = values.shape[1]
    scaler = Scaler(np.zeros(width, "f4"), np.ones(width, "f4"), np.inf)
    return Vectors(len(values), [(Rows.of(list(values[:, None])), None)], scaler, scaler.gain)


def sample(labels, width, seed):
    centres = np.random.default_rng(0).normal(size=(3, width)) * 1.5 / np.sqrt(width)
    noise = np.random.default_rng(seed).normal(size=(len(labels), width))
    return (centres[labels] + noise).astype("f4")


def ours(train, labels, dev, classes=3, **changes):
    data = TrainingData(
        [vectors(train)],
        [labels],
        [vectors(dev)],
        Classification(tuple(map(str, range(classes)))),
        lambda _: 0,
    )
    return Svm().fit(data, PLAIN | {"balance": False} | changes, 0, lambda _: None).probabilities[0]


@pytest.mark.parametrize(
    ("width", "changes", "machine"),
    [
        (200, {"loss": "hinge"}, SVC(kernel="linear", C=0.01)),
        (200, {}, LinearSVC(C=0.01, intercept_scaling=100, dual=False, tol=1e-8)),
        (5, {}, LinearSVC(C=0.01)),
        (5, {"loss": "hinge", "kernel": "rbf", "C": 2}, SVC(C=2)),
    ],
)
def test_decisions_agree_with_scikit_learn(width, changes, machine):
    labels = np.arange(60) % 3
    train, dev = sample(labels, width, 1), sample(labels, width, 2)
    theirs = OneVsRestClassifier(machine).fit(train, labels).decision_function(dev)
    np.testing.assert_allclose(ours(train, labels, dev, **changes), softmax(theirs), atol=3e-3)


@pytest.mark.parametrize(("width", "kernel"), [(200, "linear"), (5, "linear"), (5, "rbf")])
def test_mixup_changes_the_model_and_it_still_learns(width, kernel):
    labels = np.arange(90) % 3
    train, dev = (
        sample(labels, width, seed) + 3 * np.eye(3, width, dtype="f4")[labels] for seed in (1, 2)
    )
    plain, mixed = (
        ours(train, labels, dev, kernel=kernel, mixup_k=k, mixup_alpha=1) for k in (0, 2)
    )
    assert not np.allclose(plain, mixed, atol=1e-4)
    assert (mixed.argmax(1) == labels).mean() > 0.75


def test_balance_finds_the_rare_class():
    labels = (np.arange(300) % 15 == 0).astype(int)
    train, rare = sample(labels, 5, 1), sample(np.ones(100, int), 5, 2)
    plain, balanced = (ours(train, labels, rare, 2, balance=on).argmax(1).mean() for on in (0, 1))
    assert balanced > plain + 0.3


@pytest.mark.parametrize("width", [5, 200])
def test_a_class_that_a_fold_lacks_is_never_predicted(width):
    labels = np.arange(40) % 2 * 2
    probabilities = ours(sample(labels, width, 1), labels, sample(labels, width, 2))
    assert set(probabilities.argmax(1)) == {0, 2}
    assert probabilities[:, 1].max() < 1e-6
