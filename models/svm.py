"""Support vector machines, one for each class against the rest. Predicting needs only NumPy."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, cast

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import EartuneError
from eartune.features.inputs import Inputs, Vectors, in_chunks
from eartune.features.parameters import Count, Parameter, Params, Positive, Range
from eartune.models.family import Epoch, Family, Fit, Predictor, TrainingData, Weights
from eartune.models.gram import MOST_EXAMPLES, Gram
from eartune.models.mixup import mix, mixup_parameters
from eartune.models.svm_solvers import (
    MAX_ITERATIONS,
    Machines,
    Objective,
    solve_dual,
    solve_mixtures,
    solve_primal,
    weights_by_class,
)

MOST_KERNEL_ROWS = 15_000


class Svm(Family):
    """Linear or RBF support vector machines on one vector for each example."""

    default_features = "compare"
    reads = "vectors"
    parameters: ClassVar = {
        "kernel": Parameter(Literal["linear", "rbf"], ("linear",)),
        "C": Parameter(Positive, Range(1e-5, 10.0, log=True)),
        "loss": Parameter(Literal["squared_hinge", "hinge"], ("squared_hinge",)),
        # Gamma is in units of scikit-learn's "scale", so that one range suits any feature set.
        "gamma": Parameter(Positive, (1.0,), when=lambda params: params["kernel"] == "rbf"),
        **mixup_parameters(k=(0,), alpha=(0.5,)),
        "mixup_labels": Parameter(
            Literal["soft", "heavier"],
            ("soft",),
            when=lambda params: params["mixup_k"] > 0,
            earlier="heavier",
        ),
        "balance": Parameter(bool, (True,)),
        "max_iterations": Parameter(Count, (MAX_ITERATIONS,), earlier=1000),
    }

    def warm_up(self) -> None:
        import sklearn.svm  # noqa: F401

    def fit(
        self, data: TrainingData, params: Params, seed: int, report: Callable[[Epoch], None]
    ) -> Fit:
        mixing, class_weights = training_examples(data, params, np.random.default_rng(seed))
        objective = Objective(class_weights, params["C"], params["loss"], params["max_iterations"])
        features = cast(int, data.train[0].shape[0])
        is_wide = mixing.shape[1] <= min(features, MOST_EXAMPLES)
        if params["kernel"] == "rbf":
            weights, machines = _fit_rbf(data, mixing, objective, params["gamma"])
        elif is_wide and objective.most_rows <= MOST_KERNEL_ROWS:
            weights, machines = _fit_on_products(data, mixing, objective)
        else:
            weights, machines = _fit_on_features(data, mixing, objective)
        predict = self.predictor(weights, params, data.classes)
        probabilities = [predict(dev) for dev in data.dev]
        report(Epoch(1, data.score(probabilities), probabilities))
        return Fit(weights, probabilities, machines.warning)

    def predictor(self, weights: Weights, params: Params, classes: int) -> Predictor:
        def decide(vectors: Floats) -> Floats:
            if "support" in weights:
                support = weights["support"]
                norms = np.square(vectors).sum(1), np.square(support).sum(1)
                vectors = _rbf(vectors @ support.T, *norms, float(weights["gamma"]))
            return vectors @ weights["kernel"] + weights["bias"]

        def predict(inputs: Inputs) -> Floats:
            vectors = cast(Vectors, inputs)
            decisions = [decide(vectors.dense(rows)) for rows in in_chunks(vectors.count)]
            return self.task.activate(np.vstack(decisions))

        return predict


def training_examples(
    data: TrainingData, params: Params, rng: np.random.Generator
) -> tuple[Any, Floats]:
    """The real examples, with any that mixup adds.

    Returns:
        A sparse matrix whose rows make these examples out of the real ones, and the weight with
        which each belongs to each class.
    """
    from scipy.sparse import csr_array, eye_array

    labels = np.concatenate(data.labels)
    importance = data.example_weights(balance=params["balance"])
    real_weights = weights_by_class(labels, importance, data.classes)
    k = params["mixup_k"]
    if not k:
        return eye_array(len(labels), format="csr", dtype=np.float32), real_weights

    mixture = mix(len(labels), k=k, alpha=params["mixup_alpha"], rng=rng)
    first, second, share = mixture.first[0], mixture.second[0], mixture.share[0]
    rows = np.tile(np.arange(len(share)), 2)
    mixing = csr_array((np.r_[share, 1 - share], (rows, np.r_[first, second])))
    if params["mixup_labels"] == "soft":
        return mixing, mixing @ real_weights / (k + 1)

    # Each mixed example takes the heavier of its two labels, weighted by the difference.
    first_weight = share * importance[first]
    second_weight = (1 - share) * importance[second]
    is_pure = labels[first] == labels[second]
    net = np.where(is_pure, first_weight + second_weight, abs(first_weight - second_weight))
    heavier = np.where(first_weight >= second_weight, labels[first], labels[second])
    return mixing, weights_by_class(heavier, np.maximum(net, 1e-6) / (k + 1), data.classes)


def _rbf(products: Floats, row_norms: Floats, column_norms: Floats, gamma: float) -> Floats:
    """The RBF kernel. scikit-learn's would slow `predict` by its import, and needs the vectors
    where training has only their inner products."""
    return np.exp(-gamma * np.maximum(row_norms[:, np.newaxis] - 2 * products + column_norms, 0))


def _fit_rbf(
    data: TrainingData, mixing: Any, objective: Objective, relative_gamma: float
) -> tuple[Weights, Machines]:
    if objective.most_rows > MOST_KERNEL_ROWS:
        raise EartuneError(
            f"kernel: rbf takes up to {MOST_KERNEL_ROWS} examples, but there are "
            f"{objective.most_rows}, counting those of mixup"
        )
    gram = Gram.of(data)
    products = mixing @ (mixing @ gram.products).T
    gamma = relative_gamma / (gram.examples.shape[1] * gram.examples.var() or 1)
    kernel = _rbf(products, products.diagonal(), products.diagonal(), gamma)
    machines = solve_dual(kernel, objective)
    used = np.flatnonzero(machines.coefficients.any(1))
    weights = {
        "kernel": machines.coefficients[used],
        "bias": machines.bias,
        "support": mixing[used] @ gram.examples,
        "gamma": np.array(gamma),
    }
    return weights, machines


def _fit_on_products(
    data: TrainingData, mixing: Any, objective: Objective
) -> tuple[Weights, Machines]:
    """Linear machines from the examples' inner products, which all trials on a fold share."""
    gram = Gram.of(data)
    if objective.is_soft and objective.loss == "squared_hinge":
        machines = solve_mixtures(gram.products, mixing, objective)
        coefficients = machines.coefficients
    else:
        machines = solve_dual(mixing @ (mixing @ gram.products).T, objective)
        coefficients = mixing.T @ machines.coefficients
    kernel = cast(Floats, gram.examples.T @ coefficients)
    return {"kernel": kernel, "bias": machines.bias}, machines


def _fit_on_features(
    data: TrainingData, mixing: Any, objective: Objective
) -> tuple[Weights, Machines]:
    from scipy import sparse

    matrices = [cast(Vectors, inputs).matrix() for inputs in data.train]
    examples = sparse.vstack(matrices) if sparse.issparse(matrices[0]) else np.vstack(matrices)
    if mixing.shape[0] > mixing.shape[1]:
        examples = mixing @ examples
    machines = solve_primal(examples, objective)
    return {"kernel": machines.coefficients.astype(np.float32), "bias": machines.bias}, machines
