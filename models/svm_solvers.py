"""One-against-the-rest SVMs whose examples may have soft labels, and their solvers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices

MAX_ITERATIONS = 10_000
UNBOUNDED = 1e12
ABSENT = -30.0
"""The decision value of a class that the training part lacks."""
NEGLIGIBLE = 1e-12
"""An example of less weight is left out, since the squared hinge divides by the weight."""

Reals = npt.NDArray[np.floating]


def weights_by_class(labels: Indices, importance: Floats, classes: int) -> Floats:
    """The `Objective.class_weights` of examples that each have one label."""
    return np.eye(classes, dtype=np.float32)[labels] * importance[:, np.newaxis]


class Sides(NamedTuple):
    """What one class's machine is trained on. An example with a soft label is on both sides."""

    rows: Indices
    is_positive: npt.NDArray[np.bool_]
    weights: Floats


@dataclass(frozen=True)
class Objective:
    """What the machines minimise: ½‖w‖² plus `cost` times the examples' weighted losses."""

    class_weights: Floats
    """Examples × classes. An example is a positive for a class's machine with its weight for that
    class, and a negative with the sum of its other weights."""
    cost: float
    loss: str
    max_iterations: int = MAX_ITERATIONS
    """How many passes over the examples a solver may make."""

    @property
    def present(self) -> Indices:
        """The classes that have examples."""
        return np.flatnonzero(self.class_weights.any(0))

    @property
    def is_soft(self) -> bool:
        """Whether any example belongs to two classes."""
        return bool(np.count_nonzero(self.class_weights) > len(self.class_weights))

    @property
    def is_mirrored(self) -> bool:
        """Whether there are just two machines, of which one is the negative of the other."""
        return len(self.present) == 2

    @property
    def row_weights(self) -> Floats:
        """Each example's weight on both sides of a machine together."""
        return self.class_weights.sum(1)

    @property
    def most_rows(self) -> int:
        """The size of the largest machine's problem."""
        if not self.is_soft:
            return len(self.class_weights)
        return max((len(self.sides(label).rows) for label in self.present), default=0)

    def sides(self, label: int) -> Sides:
        """The weighted positives and negatives of this class's machine, in the examples' order."""
        weights = np.column_stack([self.negative_weights(label), self.class_weights[:, label]])
        rows, side = np.nonzero(weights > NEGLIGIBLE)
        return Sides(rows, side == 1, weights[rows, side])

    def negative_weights(self, label: int) -> Floats:
        return np.delete(self.class_weights, label, axis=1).sum(1)

    def solve_on_kernel(self, kernel: Reals) -> "Machines":
        return solve_dual(kernel, self)

    def solve_on_products(self, products: Reals, mixing: Any) -> "Machines":
        """Linear machines, with a coefficient for each of the real examples behind `mixing`."""
        if self.is_soft and self.loss == "squared_hinge":
            return solve_mixtures(products, mixing, self)
        machines = solve_dual(mixing @ (mixing @ products).T, self)
        return machines._replace(coefficients=mixing.T @ machines.coefficients)

    def solve_on_features(self, examples: Any) -> "Machines":
        return solve_primal(examples, self)


@dataclass(frozen=True, kw_only=True)
class MultilabelObjective(Objective):
    """Each label's machine has negatives of its own, since labels do not exclude each other."""

    absence_weights: Floats
    """Examples × labels: the weight with which each example lacks each label."""

    @property
    def present(self) -> Indices:
        """The labels that have examples on both sides."""
        return np.flatnonzero(self.class_weights.any(0) & self.absence_weights.any(0))

    @property
    def is_soft(self) -> bool:
        return True  # As with soft labels, each machine takes its own rows.

    @property
    def is_mirrored(self) -> bool:
        return False

    @property
    def row_weights(self) -> Floats:
        return (self.class_weights + self.absence_weights).mean(1)

    def negative_weights(self, label: int) -> Floats:
        return self.absence_weights[:, label]


class Machines(NamedTuple):
    """A trained machine for each class."""

    coefficients: Reals
    """A column for each class, and a row for each feature or, from the dual, each example."""
    bias: Floats
    converged: bool

    @property
    def warning(self) -> str:
        """What to tell the user, if anything."""
        if self.converged:
            return ""
        return (
            "the SVM's solver stopped before it converged; lower C, use `loss: squared_hinge` or "
            "raise `max_iterations`"
        )


class Machine(NamedTuple):
    """One class's or one target's machine."""

    coefficients: Reals
    bias: float
    converged: bool


def solve_dual(kernel: Reals, objective: Objective) -> Machines:
    """Train on the examples' kernel matrix, with libsvm."""
    from sklearn.svm import SVC

    is_soft = objective.is_soft
    if not is_soft:
        kernel = np.ascontiguousarray(kernel, np.float64)

    def solve(sides: Sides) -> Machine:
        matrix = kernel
        if is_soft:
            matrix = kernel[np.ix_(sides.rows, sides.rows)].astype(np.float64)
        # An iteration of libsvm moves two examples, so a pass takes about as many as there are.
        limit = objective.max_iterations * len(matrix) if is_soft else -1
        machine = SVC(C=objective.cost, kernel="precomputed", max_iter=min(limit, 2**31 - 1))
        if objective.loss == "hinge":
            fit_quietly(machine, matrix, sides.is_positive, sides.weights)
        else:
            # The squared hinge is a hard margin on a kernel with a ridge, which libsvm can solve.
            ridged = matrix if is_soft else matrix.copy()
            ridged[np.diag_indices(len(ridged))] += 0.5 / (objective.cost * sides.weights)
            fit_quietly(machine.set_params(C=UNBOUNDED), ridged, sides.is_positive, None)
        duals = np.bincount(sides.rows[machine.support_], machine.dual_coef_[0], len(kernel))
        return Machine(duals.astype(np.float32), machine.intercept_[0], machine.fit_status_ == 0)

    return _one_against_the_rest(objective, solve)


def solve_mixtures(products: Reals, mixing: Any, objective: Objective) -> Machines:
    """Train linear machines with the squared hinge on mixtures of some real examples.

    Mixtures depend linearly on each other, which can hold libsvm up for minutes when `cost` is
    large. This works in the span of the real examples instead, with L-BFGS.

    Args:
        products: The real examples' inner products. The coefficients are for these examples.
        mixing: A sparse matrix whose rows make the training examples out of the real ones.
        objective: What to minimise over the training examples.
    """
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import minimize

    values, axes = np.linalg.eigh(products.astype(np.float64))
    kept = values > 1e-7 * values[-1]
    lengths = np.sqrt(values[kept])
    # The last unknown is the bias, which is not penalised.
    basis = np.column_stack([axes[:, kept] * lengths, np.ones(len(axes))])
    penalties = np.append(np.ones(len(lengths)), 0)

    # L-BFGS needs few steps in coordinates in which the curvature at the start is the identity.
    pair_weights = mixing.T @ mixing.multiply(objective.row_weights[:, np.newaxis])
    curvature = np.diag(penalties) + 2 * objective.cost * basis.T @ (pair_weights @ basis)
    to_unknowns = solve_triangular(cholesky(curvature), np.eye(len(curvature)))

    def solve(sides: Sides) -> Machine:
        signs = np.where(sides.is_positive, 1.0, -1.0)
        signed_mixing = mixing[sides.rows].multiply(signs[:, np.newaxis]).tocsr()

        def value_and_gradient(point: Reals) -> tuple[float, Reals]:
            unknowns = to_unknowns @ point
            slacks = np.maximum(1 - signed_mixing @ (basis @ unknowns), 0)
            pulls = objective.cost * sides.weights * slacks
            value = penalties @ unknowns**2 / 2 + pulls @ slacks
            gradient = penalties * unknowns - 2 * (pulls @ signed_mixing) @ basis
            return value, gradient @ to_unknowns

        options = {"maxiter": objective.max_iterations, "ftol": 1e-10, "gtol": 1e-8}
        start = np.zeros(len(curvature))
        result = minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
        unknowns = to_unknowns @ result.x
        coefficients = axes[:, kept] @ (unknowns[:-1] / lengths)
        # Status 1 is the limit on iterations. With status 2, rounding allows no further progress.
        return Machine(coefficients.astype(np.float32), unknowns[-1], result.status != 1)

    return _one_against_the_rest(objective, solve)


def solve_primal(examples: Any, objective: Objective) -> Machines:
    """Train linear machines on a dense or sparse matrix of examples, with liblinear."""
    from sklearn.svm import LinearSVC

    machine = LinearSVC(
        C=objective.cost,
        loss=objective.loss,
        dual=objective.loss == "hinge",
        tol=1e-3,
        max_iter=objective.max_iterations,
        random_state=0,
    )

    def solve(sides: Sides) -> Machine:
        fit_quietly(machine, examples[sides.rows], sides.is_positive, sides.weights)
        return Machine(machine.coef_[0], machine.intercept_[0], machine.n_iter_ < machine.max_iter)

    if objective.is_soft or objective.is_mirrored:
        return _one_against_the_rest(objective, solve)

    # With one label for each example, liblinear trains all the machines on one copy of them.
    class_weights = objective.class_weights
    fit_quietly(machine, examples, class_weights.argmax(1), class_weights.max(1))
    coefficients, bias = _absent_machines(examples.shape[1], class_weights.shape[1], np.float64)
    coefficients[:, machine.classes_] = machine.coef_.T
    bias[machine.classes_] = machine.intercept_
    return Machines(coefficients, bias, machine.n_iter_ < machine.max_iter)


def _one_against_the_rest(objective: Objective, solve: Callable[[Sides], Machine]) -> Machines:
    present = objective.present
    if objective.is_mirrored:
        second = solve(objective.sides(present[1]))
        machines = [Machine(-second.coefficients, -second.bias, second.converged), second]
    else:
        machines = [solve(objective.sides(label)) for label in present]
    columns = np.column_stack([machine.coefficients for machine in machines])
    classes = objective.class_weights.shape[1]
    coefficients, bias = _absent_machines(len(columns), classes, columns.dtype)
    coefficients[:, present] = columns
    bias[present] = [machine.bias for machine in machines]
    return Machines(coefficients, bias, all(machine.converged for machine in machines))


def _absent_machines(rows: int, classes: int, dtype: npt.DTypeLike) -> tuple[Reals, Floats]:
    """The coefficients and biases of machines that never choose their class."""
    return np.zeros((rows, classes), dtype), np.full(classes, ABSENT, np.float32)


def fit_quietly(
    machine: Any, examples: Any, labels: npt.NDArray[Any], weights: Floats | None
) -> None:
    """Fit without scikit-learn's own warning, which a worker would print for every class and fold.
    `Machines.warning` takes its place."""
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning

    with (
        config_context(assume_finite=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        machine.fit(examples, labels, weights)
