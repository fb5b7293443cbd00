"""Support vector regression, with a machine for each target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.models.svm_solvers import NEGLIGIBLE, Machine, Machines, Reals, fit_quietly

TUBE = 0.1
"""With `loss: hinge`, an error of less than this many standard deviations costs nothing."""


@dataclass(frozen=True)
class RegressionObjective:
    """What the machines minimise: ½‖w‖² plus `cost` times the examples' weighted losses.

    `hinge` is the absolute error outside the tube. `squared_hinge` is the squared error, which
    makes a least-squares SVM.
    """

    values: Floats
    """Examples × targets."""
    weights: Floats
    """Examples × targets, with zero where the value is missing."""
    cost: float
    loss: str
    max_iterations: int

    @property
    def most_rows(self) -> int:
        return len(self.values)

    def solve_on_kernel(self, kernel: Reals) -> Machines:
        solve_rows = self._solve_tube if self.loss == "hinge" else self._solve_least_squares

        def solve(rows: Indices, values: Floats, weights: Floats) -> Machine:
            machine = solve_rows(kernel[np.ix_(rows, rows)].astype(np.float64), values, weights)
            duals = np.zeros(len(kernel), np.float32)
            duals[rows] = machine.coefficients
            return machine._replace(coefficients=duals)

        return self._for_each_target(solve, len(kernel))

    def solve_on_products(self, products: Reals, mixing: Any) -> Machines:
        machines = self.solve_on_kernel(mixing @ (mixing @ products).T)
        return machines._replace(coefficients=mixing.T @ machines.coefficients)

    def solve_on_features(self, examples: Any) -> Machines:
        from sklearn.svm import LinearSVR

        has_tube = self.loss == "hinge"
        machine = LinearSVR(
            C=self.cost,
            epsilon=TUBE if has_tube else 0,
            loss="epsilon_insensitive" if has_tube else "squared_epsilon_insensitive",
            dual=has_tube,
            tol=1e-3,
            max_iter=self.max_iterations,
            random_state=0,
        )

        def solve(rows: Indices, values: Floats, weights: Floats) -> Machine:
            fit_quietly(machine, examples[rows], values, weights)
            return Machine(machine.coef_, machine.intercept_[0], machine.n_iter_ < machine.max_iter)

        return self._for_each_target(solve, examples.shape[1])

    def _for_each_target(
        self, solve: Callable[[Indices, Floats, Floats], Machine], unknowns: int
    ) -> Machines:
        machines = []
        for values, weights in zip(self.values.T, self.weights.T, strict=True):
            rows = np.flatnonzero(weights > NEGLIGIBLE)
            if len(rows):
                machines.append(solve(rows, values[rows], weights[rows]))
            else:
                machines.append(Machine(np.zeros(unknowns, np.float32), 0.0, converged=True))
        return Machines(
            np.column_stack([machine.coefficients for machine in machines]),
            np.array([machine.bias for machine in machines], np.float32),
            all(machine.converged for machine in machines),
        )

    def _solve_tube(self, kernel: Reals, values: Floats, weights: Floats) -> Machine:
        from sklearn.svm import SVR

        # An iteration of libsvm moves two examples, so a pass takes about as many as there are.
        limit = min(self.max_iterations * len(kernel), 2**31 - 1)
        machine = SVR(C=self.cost, epsilon=TUBE, kernel="precomputed", max_iter=limit)
        fit_quietly(machine, kernel, values, weights)
        duals = np.zeros(len(kernel))
        duals[machine.support_] = machine.dual_coef_[0]
        return Machine(duals, machine.intercept_[0], machine.fit_status_ == 0)

    def _solve_least_squares(self, kernel: Reals, values: Floats, weights: Floats) -> Machine:
        from scipy.linalg import lu_factor, lu_solve

        kernel[np.diag_indices(len(kernel))] += 0.5 / (self.cost * weights)
        factors = lu_factor(kernel, overwrite_a=True, check_finite=False)
        of_values, of_ones = lu_solve(factors, np.column_stack([values, np.ones(len(values))])).T
        # The bias is not penalised, which asks that the coefficients add up to zero.
        bias = of_values.sum() / of_ones.sum()
        return Machine(of_values - bias * of_ones, bias, converged=True)
