"""Ridge regression for every penalty and every fold, from one decomposition."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh, lu_factor, lu_solve

from eartune.data_io.corpus import Floats, Indices

# The bias is a constant feature. It is this many times as long as an example, so that the penalty
# hardly touches it.
BIAS_LENGTH = 10


class RidgeHead:
    """Weighted ridge regression in the basis of the examples' principal axes."""

    def __init__(self, examples: Floats, ideal: Floats, importance: Floats) -> None:
        roots = np.sqrt(importance)[:, np.newaxis]
        lengths = np.einsum("ij,ij->i", examples, examples)
        energy = float(np.average(lengths, weights=importance)) or 1.0
        self._constant = BIAS_LENGTH * math.sqrt(energy / examples.shape[1])
        constants = np.full(len(examples), self._constant, np.float32)
        self._design = np.column_stack([examples, constants]) * roots
        self._ideal = ideal * roots
        self._unit = energy * len(examples) / min(examples.shape)
        self._is_wide = len(examples) <= examples.shape[1]
        if self._is_wide:
            self._values, self._axes = eigh(self._design @ self._design.T, driver="evd")
        else:
            self._values, self._axes = eigh(self._design.T @ self._design, driver="evd")

    def path(self, penalties: Sequence[float], left_out: Sequence[Indices]) -> Floats:
        """For each penalty, the solution on all examples and then without each group of them."""
        shifts = np.array(penalties, np.float32) * self._unit
        inverses = 1 / (self._values.clip(min=0) + shifts[:, np.newaxis])
        if self._is_wide:
            solutions = self._dual_path(inverses, left_out)
        else:
            solutions = self._primal_path(inverses, left_out)
        solutions[:, :, -1] *= self._constant
        return solutions

    def _dual_path(self, inverses: Floats, left_out: Sequence[Indices]) -> Floats:
        """Leaving examples out is the same as holding their dual coefficients at zero."""
        rotated_ideal = self._axes.T @ self._ideal
        duals = []
        for inverse in inverses:
            whole = inverse[:, np.newaxis] * rotated_ideal
            rotated = [whole]
            for rows in left_out:
                axes = self._axes[rows]
                scaled = axes * np.sqrt(inverse)
                change = axes.T @ _solve(scaled @ scaled.T, axes @ whole)
                rotated.append(whole - inverse[:, np.newaxis] * change)
            duals.append(rotated)
        return _each_times(self._design.T, _each_times(self._axes, np.array(duals)))

    def _primal_path(self, inverses: Floats, left_out: Sequence[Indices]) -> Floats:
        """Leaving examples out subtracts their share of the normal equations."""
        moments = self._axes.T @ (self._design.T @ self._ideal)
        whole = inverses[:, :, np.newaxis] * moments
        solutions = [whole]
        for rows in left_out:
            examples = self._design[rows] @ self._axes
            residuals = self._ideal[rows] - examples @ whole
            corrections = [
                _correction(examples, residual, inverse)
                for residual, inverse in zip(residuals, inverses, strict=True)
            ]
            solutions.append(whole - np.array(corrections))
        return _each_times(self._axes, np.stack(solutions, axis=1))


def _correction(examples: Floats, residuals: Floats, inverse: Floats) -> Floats:
    """How the weights change without these examples, by whichever system is the smaller."""
    root = np.sqrt(inverse)
    scaled = examples * root
    if len(examples) <= examples.shape[1]:
        system = np.eye(len(examples), dtype=np.float32) - scaled @ scaled.T
        change = scaled.T @ _solve(system, residuals)
    else:
        system = np.eye(len(inverse), dtype=np.float32) - scaled.T @ scaled
        change = _solve(system, scaled.T @ residuals)
    return root[:, np.newaxis] * change


def _each_times(matrix: Floats, solutions: Floats) -> Floats:
    """The matrix times every solution, as one large product."""
    return np.einsum("ij,pfjo->pfio", matrix, solutions, optimize=True)


def _solve(system: Floats, right: Floats) -> Floats:
    """NumPy's own solver would work in double precision, which takes twice as long."""
    return lu_solve(lu_factor(system, check_finite=False), right, check_finite=False)
