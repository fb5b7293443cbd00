"""Support vector machines, one for each class against the rest. Predicting needs only NumPy."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Literal, cast

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices
from eartune.data_io.errors import EartuneError
from eartune.features.inputs import Inputs, Vectors, in_chunks
from eartune.features.parameters import Parameter, Params, Positive, Range
from eartune.models.family import (
    Epoch,
    Family,
    Fit,
    Predictor,
    TrainingData,
    Weights,
    class_weights,
)
from eartune.models.gram import MOST_EXAMPLES, Gram
from eartune.models.mixup import mix, mixup_parameters
from eartune.models.tasks.classification import softmax

MOST_KERNEL_ROWS = 15_000
UNBOUNDED = 1e12
ABSENT = -30.0  # the decision value of a class that the training part lacks


class Svm(Family):
    default_features = "compare"
    reads = "vectors"
    parameters: ClassVar = {
        "kernel": Parameter(Literal["linear", "rbf"], ("linear",)),
        "C": Parameter(Positive, Range(1e-5, 10.0, log=True)),
        "loss": Parameter(Literal["squared_hinge", "hinge"], ("squared_hinge",)),
        # In units of scikit-learn's "scale", so that one range suits any feature set.
        "gamma": Parameter(Positive, (1.0,), when=lambda params: params["kernel"] == "rbf"),
        **mixup_parameters(k=(0,), alpha=(0.5,)),
        "balance": Parameter(bool, (True,)),
    }

    def warm_up(self) -> None:
        import sklearn.svm  # noqa: F401

    def fit(
        self, data: TrainingData, params: Params, seed: int, report: Callable[[Epoch], None]
    ) -> Fit:
        mixing, labels, importance = _examples(data, params, np.random.default_rng(seed))
        rows, real = mixing.shape
        is_wide = real <= min(cast(int, data.train[0].shape[0]), MOST_EXAMPLES)
        if params["kernel"] == "rbf" or (is_wide and rows <= MOST_KERNEL_ROWS):
            weights = _fit_dual(data, params, mixing, labels, importance)
        else:
            weights = _fit_primal(data, params, mixing, labels, importance)
        predict = self.predictor(weights, params, data.classes)
        probabilities = [predict(dev) for dev in data.dev]
        report(Epoch(1, data.score(probabilities), probabilities))
        return Fit(weights, probabilities)

    def predictor(self, weights: Weights, params: Params, classes: int) -> Predictor:
        def decide(vectors: Floats) -> Floats:
            if "support" in weights:
                support = weights["support"]
                norms = np.square(vectors).sum(1), np.square(support).sum(1)
                vectors = _rbf(vectors @ support.T, *norms, float(weights["gamma"]))
            return vectors @ weights["kernel"] + weights["bias"]

        def predict(inputs: Inputs) -> Floats:
            vectors = cast(Vectors, inputs)
            return softmax(
                np.vstack([decide(vectors.dense(at)) for at in in_chunks(vectors.count)])
            )

        return predict


def _examples(
    data: TrainingData, params: Params, rng: np.random.Generator
) -> tuple[Any, Indices, Floats]:
    """A sparse matrix that makes the real and artificial examples, their labels and weights."""
    from scipy.sparse import csr_array, eye_array

    labels = np.concatenate(data.labels)
    real = len(labels)
    # As with a network's one batch from each, every corpus counts the same.
    importance = np.concatenate(
        [
            (class_weights(own, data.classes)[own] if params["balance"] else np.ones(len(own)))
            * (real / len(data.labels) / len(own))
            for own in data.labels
        ],
        dtype=np.float32,
    )
    if not (k := params["mixup_k"]):
        return eye_array(real, format="csr", dtype=np.float32), labels, importance
    first, second, share = (at[0] for at in mix(real, k=k, alpha=params["mixup_alpha"], rng=rng))
    rows = np.tile(np.arange(len(share)), 2)
    mixing = csr_array((np.r_[share, 1 - share], (rows, np.r_[first, second])))
    # An SVM takes no soft label. Inside the margin, hinge losses towards two classes add up to
    # one towards the heavier, weighted by the difference.
    pull, other_pull = share * importance[first], (1 - share) * importance[second]
    net = np.where(labels[first] == labels[second], pull + other_pull, abs(pull - other_pull))
    heavier = np.where(pull >= other_pull, labels[first], labels[second])
    return mixing, heavier, np.maximum(net, 1e-6) / (k + 1)


def _rbf(products: Floats, row_norms: Floats, column_norms: Floats, gamma: float) -> Floats:
    return np.exp(-gamma * np.maximum(row_norms[:, np.newaxis] - 2 * products + column_norms, 0))


def solve_dual(
    kernel: Any, labels: Indices, importance: Floats, cost: float, classes: int
) -> tuple[Floats, Floats]:
    """Each example's coefficient in each class's decision value, and each class's bias."""
    from sklearn import config_context
    from sklearn.svm import SVC

    kernel = np.ascontiguousarray(kernel, np.float64)
    duals, bias = np.zeros((len(labels), classes), np.float32), np.full(classes, ABSENT, np.float32)
    present = np.unique(labels)
    for label in present[1:] if len(present) == 2 else present:
        with config_context(assume_finite=True):
            machine = SVC(C=cost, kernel="precomputed").fit(kernel, labels == label, importance)
        duals[machine.support_, label], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    if len(present) == 2:
        duals[:, present[0]], bias[present[0]] = -duals[:, present[1]], -bias[present[1]]
    return duals, bias


def _solve(
    kernel: Floats, labels: Indices, importance: Floats, params: Params, classes: int
) -> tuple[Floats, Floats]:
    if params["loss"] == "hinge":
        return solve_dual(kernel, labels, importance, params["C"], classes)
    # The squared hinge is a hard margin on a kernel with a ridge, which libsvm can solve.
    ridged = kernel.astype(np.float64)
    ridged[np.diag_indices(len(kernel))] += 0.5 / (params["C"] * importance)
    return solve_dual(ridged, labels, np.ones_like(importance), UNBOUNDED, classes)


def _fit_dual(
    data: TrainingData, params: Params, mixing: Any, labels: Indices, importance: Floats
) -> Weights:
    if len(labels) > MOST_KERNEL_ROWS:
        raise EartuneError(f"kernel: rbf takes up to {MOST_KERNEL_ROWS} examples, mixed ones too")
    gram = Gram.of(data)
    kernel = mixing @ (mixing @ gram.products).T
    if params["kernel"] == "linear":
        duals, bias = _solve(kernel, labels, importance, params, data.classes)
        return {"kernel": gram.examples.T @ (mixing.T @ duals), "bias": bias}
    gamma = params["gamma"] / (gram.examples.shape[1] * gram.examples.var() or 1)
    kernel = _rbf(kernel, kernel.diagonal(), kernel.diagonal(), gamma)
    duals, bias = _solve(kernel, labels, importance, params, data.classes)
    used = np.flatnonzero(duals.any(1))
    support = mixing[used] @ gram.examples
    return {"kernel": duals[used], "bias": bias, "support": support, "gamma": np.array(gamma)}


def solve_primal(
    examples: Any, labels: Indices, importance: Floats, cost: float, classes: int, loss: str
) -> tuple[npt.NDArray[np.float64], Floats]:
    """Each feature's weight in each class's decision value, and each class's bias."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    machine = LinearSVC(C=cost, loss=loss, dual=loss == "hinge", tol=1e-3, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        machine.fit(examples, labels, importance)
    weights, bias = np.zeros((examples.shape[1], classes)), np.full(classes, ABSENT, np.float32)
    signs = np.array([-1, 1]) if len(machine.classes_) == 2 else 1
    weights[:, machine.classes_] = machine.coef_.T * signs
    bias[machine.classes_] = machine.intercept_ * signs
    return weights, bias


def _fit_primal(
    data: TrainingData, params: Params, mixing: Any, labels: Indices, importance: Floats
) -> Weights:
    from scipy import sparse

    matrices = [cast(Vectors, own).matrix() for own in data.train]
    real = (sparse.vstack if sparse.issparse(matrices[0]) else np.vstack)(matrices)
    examples = mixing @ real if params["mixup_k"] else real
    kernel, bias = solve_primal(
        examples, labels, importance, params["C"], data.classes, params["loss"]
    )
    return {"kernel": kernel.astype(np.float32), "bias": bias}
