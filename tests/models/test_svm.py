import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC

from eartune.features.inputs import Vectors
from eartune.features.normalisation import Scaler
from eartune.features.rows import Rows
from eartune.models.family import TrainingData, find_family
from eartune.models.mixup import mix
from eartune.models.recipe import Recipe
from eartune.models.tasks.classification import Classification, softmax

PLAIN = {"kernel": "linear", "C": 0.01, "loss": "squared_hinge", "gamma": 1, "mixup_k": 0}
PLAIN |= {"mixup_labels": "soft", "balance": False, "max_iterations": 10_000}


def vectors(values):
    width = values.shape[1]
    scaler = Scaler(np.zeros(width, "f4"), np.ones(width, "f4"), np.inf)
    return Vectors(len(values), [(Rows.of(list(values[:, None])), None)], scaler, scaler.gain)


def sample(labels, width, seed):
    centres = np.random.default_rng(0).normal(size=(3, width)) * 1.5 / np.sqrt(width)
    noise = np.random.default_rng(seed).normal(size=(len(labels), width))
    return (centres[labels] + noise).astype("f4")


def fit(train, labels, dev, classes=3, **changes):
    task = Classification(tuple(map(str, range(classes))))
    data = TrainingData([vectors(train)], [labels], [vectors(dev)], task, lambda _: 0)
    return find_family("svm", task).fit(data, PLAIN | changes, 0, lambda _: None)


def ours(*arguments, **changes):
    return fit(*arguments, **changes).probabilities[0]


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


def soft_label_machine(basis, positive, negative, cost, loss, bias_penalty):
    """Weights and a bias that minimise the soft-label objective, by a general-purpose solver."""
    rows, width = basis.shape
    signed = np.r_[np.c_[basis, np.ones(rows)], -np.c_[basis, np.ones(rows)]]
    penalties = np.r_[np.ones(width), bias_penalty]
    slack_costs = cost * np.r_[positive, negative]
    power = 2 if loss == "squared_hinge" else 1

    def objective(unknowns):
        weights, slacks = np.split(unknowns, [width + 1])
        value = penalties @ weights**2 / 2 + slack_costs @ slacks**power
        return value, np.r_[penalties * weights, power * slack_costs * slacks ** (power - 1)]

    margins = np.c_[signed, np.eye(2 * rows)]
    solution = minimize(
        objective,
        np.r_[np.zeros(width + 1), np.ones(2 * rows)],
        jac=True,
        method="SLSQP",
        bounds=[(None, None)] * (width + 1) + [(0, None)] * (2 * rows),
        constraints={"type": "ineq", "fun": lambda x: margins @ x - 1, "jac": lambda _: margins},
        options={"ftol": 1e-10, "maxiter": 500},
    )
    assert solution.success
    return solution.x[:width], solution.x[width]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(("width", "kernel"), [(20, "linear"), (4, "linear"), (4, "rbf")])
def test_mixup_minimises_the_loss_against_the_soft_labels(width, kernel, loss, classes):
    labels = np.minimum(np.arange(14) % 4, classes - 1)
    train, dev = sample(labels, width, 1), sample(labels, width, 2)
    first, second, share = (part[0] for part in mix(14, k=1, alpha=2, rng=np.random.default_rng(0)))

    def mixed(rows):
        return share[:, None] * rows[first] + (1 - share[:, None]) * rows[second]

    basis, dev_basis = mixed(train.astype(float)), dev
    if kernel == "rbf":
        gamma = 1 / (width * train.var())
        values, axes = np.linalg.eigh(rbf_kernel(basis, gamma=gamma))
        dev_basis = rbf_kernel(dev, basis, gamma=gamma) @ axes / np.sqrt(values)
        basis = axes * np.sqrt(values)
    balance = 14 / classes / np.bincount(labels)
    soft = mixed(np.eye(classes)[labels] * balance) / 2
    # liblinear, which takes the narrow linear case, penalises the bias like any weight.
    bias_penalty = 1 if (width, kernel) == (4, "linear") else 0
    decisions = []
    for positive in soft.T:
        negative = soft.sum(1) - positive
        weights, bias = soft_label_machine(basis, positive, negative, 3, loss, bias_penalty)
        decisions.append(dev_basis @ weights + bias)

    settings = {"kernel": kernel, "loss": loss, "C": 3, "mixup_k": 1, "mixup_alpha": 2}
    expected = softmax(np.column_stack(decisions))
    exact = ours(train, labels, dev, classes, balance=True, **settings)
    np.testing.assert_allclose(exact, expected, atol=3e-3)


def test_a_hard_problem_converges_and_a_solver_that_is_cut_short_says_so():
    labels = np.arange(150) % 3
    train = sample(labels, 8, 1)
    hard = {"loss": "hinge", "C": 5}
    assert "before it converged" in fit(train, labels, train, max_iterations=1000, **hard).warning
    assert fit(train, labels, train, **hard).warning == ""
    wide = sample(labels, 200, 1)
    mixup = {"mixup_k": 1, "mixup_alpha": 1, "C": 5}
    assert "before it converged" in fit(wide, labels, wide, max_iterations=1, **mixup).warning


def test_a_recipe_of_release_0_1_0_trains_as_it_did_there():
    """The expected probabilities were printed by that release."""
    stored = {"kernel": "linear", "C": 3, "loss": "squared_hinge", "balance": True}
    stored |= {"mixup_k": 2, "mixup_alpha": 0.5}
    params = Recipe("svm", ("table",), stored).completed().params
    labels = np.arange(30) % 3
    probabilities = ours(sample(labels, 40, 1), labels, sample(labels, 40, 2), **params)
    np.testing.assert_allclose(probabilities[0], [0.673845, 0.036299, 0.289856], atol=1e-3)
