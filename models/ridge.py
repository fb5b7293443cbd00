"""Linear heads by ridge regression. One decomposition gives every penalty and every fold."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, cast

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices
from eartune.features.inputs import Inputs, Vectors, in_chunks
from eartune.features.parameters import Parameter, Params
from eartune.models.family import ClosedFormFamily, Predictor, Solution, TrainingData, Weights

Doubles = npt.NDArray[np.float64]
PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001)
"""In units of the mean eigenvalue, so that one path suits any features and any corpus's size."""
# The bias is a constant feature. It is this many times as long as an example, so that the penalty
# hardly touches it.
BIAS_LENGTH = 10


class Ridge(ClosedFormFamily):
    """A head for each group of columns, such as an encoder's layer. Their outputs are averaged."""

    default_features = "compare"
    reads = "vectors"
    parameters: ClassVar = {"balance": Parameter(bool, (True,))}
    input_defaults: ClassVar = {"relevance": (0.0,), "layer": ("all",), "pooling": ("mean+std",)}

    def path(
        self, data: TrainingData, params: Params, left_out: Sequence[Indices]
    ) -> Iterator[Solution]:
        corpora = cast(Sequence[Vectors], data.train)
        examples = np.vstack([vectors.dense() for vectors in corpora])
        ideal = data.task.ideal_outputs(np.concatenate(data.labels))
        importance = data.example_weights(balance=params["balance"])
        groups = corpora[0].groups or [np.arange(examples.shape[1])]
        # Penalties × (all examples, then each fold) × (features, then the bias) × outputs.
        shape = len(PENALTIES), 1 + len(left_out), examples.shape[1] + 1, ideal.shape[1]
        solutions = np.zeros(shape, np.float32)
        for columns in groups:
            head = RidgeHead(examples[:, columns], ideal, importance)
            solutions[:, :, np.append(columns, -1)] += head.path(left_out) / len(groups)
        for whole, *without_each in solutions:
            yield Solution(_weights(whole), [_weights(fold) for fold in without_each])

    def predictor(self, weights: Weights, params: Params, classes: int) -> Predictor:
        def predict(inputs: Inputs) -> Floats:
            vectors = cast(Vectors, inputs)
            outputs = [vectors.dense(rows) @ weights["kernel"] for rows in in_chunks(vectors.count)]
            return self.task.activate(np.vstack(outputs) + weights["bias"])

        return predict


class RidgeHead:
    """Weighted ridge regression in the basis of the examples' principal axes."""

    def __init__(self, examples: Floats, ideal: Floats, importance: Floats) -> None:
        roots = np.sqrt(importance, dtype=np.float64)[:, np.newaxis]
        energy = np.average(np.einsum("ij,ij->i", examples, examples), weights=importance) or 1
        self._constant = BIAS_LENGTH * np.sqrt(energy / examples.shape[1])
        self._design = np.column_stack([examples, np.full(len(examples), self._constant)]) * roots
        self._ideal = ideal * roots
        self._unit = energy * len(examples) / min(examples.shape)
        self._is_wide = len(examples) <= examples.shape[1]
        if self._is_wide:
            self._values, self._axes = np.linalg.eigh(self._design @ self._design.T)
        else:
            self._values, self._axes = np.linalg.eigh(self._design.T @ self._design)

    def path(self, left_out: Sequence[Indices]) -> Doubles:
        """For each penalty, the solution on all examples and then without each group of them."""
        penalties = np.array(PENALTIES) * self._unit
        inverses = 1 / (self._values.clip(min=0) + penalties[:, np.newaxis])
        solve = self._dual_path if self._is_wide else self._primal_path
        solutions = solve(inverses, left_out)
        solutions[:, :, -1] *= self._constant
        return solutions

    def _dual_path(self, inverses: Doubles, left_out: Sequence[Indices]) -> Doubles:
        """Leaving examples out is the same as holding their dual coefficients at zero."""
        rotated_ideal = self._axes.T @ self._ideal
        duals = []
        for inverse in inverses:
            whole = inverse[:, np.newaxis] * rotated_ideal
            rotated = [whole]
            for rows in left_out:
                axes = self._axes[rows]
                scaled = axes * inverse
                rotated.append(whole - scaled.T @ np.linalg.solve(scaled @ axes.T, axes @ whole))
            duals.append(rotated)
        return _each_times(self._design.T, _each_times(self._axes, np.array(duals)))

    def _primal_path(self, inverses: Doubles, left_out: Sequence[Indices]) -> Doubles:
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


def _correction(examples: Doubles, residuals: Doubles, inverse: Doubles) -> Doubles:
    """How the weights change without these examples, by whichever system is the smaller."""
    scaled = examples * inverse
    if len(examples) <= examples.shape[1]:
        system: Doubles = np.eye(len(examples)) - scaled @ examples.T
        return scaled.T @ np.linalg.solve(system, residuals)
    system = np.eye(len(inverse)) - scaled.T @ examples
    return np.linalg.solve(system, scaled.T @ residuals).astype(np.float64, copy=False)


def _each_times(matrix: Doubles, solutions: Doubles) -> Doubles:
    """The matrix times every solution, as one large product."""
    return np.einsum("ij,pfjo->pfio", matrix, solutions, optimize=True)


def _weights(solution: Floats) -> Weights:
    return {"kernel": solution[:-1].copy(), "bias": solution[-1].copy()}
