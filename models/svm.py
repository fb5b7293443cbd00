"""Support vector machines, one for each class, label or target. Predicting needs only NumPy."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, cast

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices
from eartune.data_io.errors import EartuneError
from eartune.features.inputs import Inputs, Vectors, in_chunks
from eartune.features.parameters import Count, Parameter, Params, Positive, Range
from eartune.models.family import Epoch, Family, Fit, Predictor, TrainingData, Weights
from eartune.models.gram import MOST_EXAMPLES, Gram
from eartune.models.mixup import Mixture, mix, mixup_parameters
from eartune.models.svm_regression import RegressionObjective
from eartune.models.svm_solvers import (
    MAX_ITERATIONS,
    NEGLIGIBLE,
    Machines,
    MultilabelObjective,
    Objective,
    weights_by_class,
)

MOST_KERNEL_ROWS = 15_000

AnyObjective = Objective | RegressionObjective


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
        mixing, objective = training_problem(data, params, np.random.default_rng(seed))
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


def training_problem(
    data: TrainingData, params: Params, rng: np.random.Generator
) -> tuple[Any, AnyObjective]:
    """The real examples, with any that mixup adds.

    Returns:
        A sparse matrix whose rows make these examples out of the real ones, and what to minimise
        over them.
    """
    from scipy.sparse import eye_array

    ideal = np.vstack(data.ideal_outputs())
    k = params["mixup_k"]
    importance = data.example_weights(balance=params["balance"]) / (k + 1)
    mixture = mix(len(ideal), k=k, alpha=params["mixup_alpha"], rng=rng) if k else None
    if mixture is None:
        mixing = eye_array(len(ideal), format="csr", dtype=np.float32)
    else:
        mixing = _mixing_matrix(mixture)

    def weighted(outputs: npt.NDArray[Any]) -> Floats:
        return mixing @ (np.nan_to_num(outputs) * importance[:, np.newaxis])

    settings = params["C"], params["loss"], params["max_iterations"]
    if data.task.kind == "regression":
        weights = weighted(~np.isnan(ideal))
        values = (weighted(ideal) / np.maximum(weights, NEGLIGIBLE)).astype(np.float32)
        return mixing, RegressionObjective(values, weights, *settings)
    if data.task.kind == "multilabel":
        absences = weighted(1 - ideal)
        return mixing, MultilabelObjective(weighted(ideal), *settings, absence_weights=absences)
    if mixture is not None and params["mixup_labels"] == "heavier":
        labels = np.concatenate(data.labels)
        return mixing, Objective(_heavier(mixture, labels, importance, data.classes), *settings)
    return mixing, Objective(weighted(ideal), *settings)


def _mixing_matrix(mixture: Mixture) -> Any:
    from scipy.sparse import csr_array

    first, second, share = mixture.first[0], mixture.second[0], mixture.share[0]
    rows = np.tile(np.arange(len(share)), 2)
    return csr_array((np.r_[share, 1 - share], (rows, np.r_[first, second])))


def _heavier(mixture: Mixture, labels: Indices, importance: Floats, classes: int) -> Floats:
    """Each mixed example takes the heavier of its two labels, weighted by the difference."""
    first, second, share = mixture.first[0], mixture.second[0], mixture.share[0]
    first_weight = share * importance[first]
    second_weight = (1 - share) * importance[second]
    is_pure = labels[first] == labels[second]
    net = np.where(is_pure, first_weight + second_weight, abs(first_weight - second_weight))
    heavier = np.where(first_weight >= second_weight, labels[first], labels[second])
    return weights_by_class(heavier, np.maximum(net, 1e-6), classes)


def _rbf(products: Floats, row_norms: Floats, column_norms: Floats, gamma: float) -> Floats:
    """The RBF kernel. scikit-learn's would slow `predict` by its import, and needs the vectors
    where training has only their inner products."""
    return np.exp(-gamma * np.maximum(row_norms[:, np.newaxis] - 2 * products + column_norms, 0))


def _fit_rbf(
    data: TrainingData, mixing: Any, objective: AnyObjective, relative_gamma: float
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
    machines = objective.solve_on_kernel(kernel)
    used = np.flatnonzero(machines.coefficients.any(1))
    weights = {
        "kernel": machines.coefficients[used],
        "bias": machines.bias,
        "support": mixing[used] @ gram.examples,
        "gamma": np.array(gamma),
    }
    return weights, machines


def _fit_on_products(
    data: TrainingData, mixing: Any, objective: AnyObjective
) -> tuple[Weights, Machines]:
    """Linear machines from the examples' inner products, which all trials on a fold share."""
    gram = Gram.of(data)
    machines = objective.solve_on_products(gram.products, mixing)
    kernel = cast(Floats, gram.examples.T @ machines.coefficients)
    return {"kernel": kernel, "bias": machines.bias}, machines


def _fit_on_features(
    data: TrainingData, mixing: Any, objective: AnyObjective
) -> tuple[Weights, Machines]:
    from scipy import sparse

    matrices = [cast(Vectors, inputs).matrix() for inputs in data.train]
    examples = sparse.vstack(matrices) if sparse.issparse(matrices[0]) else np.vstack(matrices)
    if mixing.shape[0] > mixing.shape[1]:
        examples = mixing @ examples
    machines = objective.solve_on_features(examples)
    return {"kernel": machines.coefficients.astype(np.float32), "bias": machines.bias}, machines
