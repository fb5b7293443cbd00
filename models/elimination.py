"""Recursive feature elimination by the weights of a linear SVM with the hinge loss."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices
from eartune.models.gram import MOST_EXAMPLES
from eartune.models.svm import AnyObjective

Doubles = npt.NDArray[np.float64]


class Stage(NamedTuple):
    """The SVM on the features that are left."""

    columns: Indices
    """Those features, the heaviest first."""
    weights: Doubles
    """Columns × outputs."""
    bias: Floats
    warning: str = ""
    """Anything that the user should know, such as that the solver did not converge."""

    def decide(self, vectors: Floats) -> Doubles:
        """Each output's decision value for vectors that still have all the features."""
        return vectors[:, self.columns] @ self.weights + self.bias


def shrinking_sizes(features: int, step: float) -> list[int]:
    """From all features to one, dropping this share of them, and at least one, at a time.

    >>> shrinking_sizes(20, 0.3)
    [20, 14, 10, 7, 5, 3, 2, 1]
    """
    sizes = [features]
    while sizes[-1] > 1:
        sizes.append(max(sizes[-1] - max(round(sizes[-1] * step), 1), 1))
    return sizes


def eliminate(vectors: Floats, objective: AnyObjective, sizes: Sequence[int]) -> Iterator[Stage]:
    """A stage for each of the falling `sizes`, the first of which is the number of features.

    A feature counts by its squared weights, summed over the outputs. The examples' inner products
    are worked out once, and each step only subtracts those of the features that it drops.
    """
    columns = np.arange(vectors.shape[1])
    # In single precision, the subtractions would leave the last features' products to rounding.
    features = vectors.T.astype(np.float64, order="C")
    products = features.T @ features if len(vectors) <= MOST_EXAMPLES else None
    for size in sizes:
        dropped = features[columns[size:]]
        columns = columns[:size]
        if products is None:
            machines = objective.solve_on_features(features[columns].T)
            weights = machines.coefficients.astype(np.float64)
        else:
            products -= dropped.T @ dropped
            machines = objective.solve_on_kernel(products)
            weights = features[columns] @ machines.coefficients
        order = np.lexsort((columns, -np.square(weights).sum(1)))
        columns = columns[order]
        yield Stage(columns, weights[order], machines.bias, machines.warning)


def ranking(stages: Sequence[Indices]) -> Indices:
    """All the features, starting with the last to be dropped, given each stage's columns.

    >>> ranking([np.array([2, 0, 1]), np.array([0, 2]), np.array([0])]).tolist()
    [0, 2, 1]
    """
    order = stages[0].copy()
    for columns in stages[1:]:
        order[: len(columns)] = columns
    return order
