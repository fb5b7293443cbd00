"""Recursive feature elimination by the weights of a linear SVM with the hinge loss."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices
from eartune.models.gram import MOST_EXAMPLES
from eartune.models.svm import solve_dual, solve_primal

Doubles = npt.NDArray[np.float64]


class Stage(NamedTuple):
    """The SVM on the features that are left."""

    columns: Indices
    """Those features, the heaviest first."""
    weights: Doubles
    """Columns × classes."""
    bias: Floats

    def decide(self, vectors: Floats) -> Doubles:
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


def eliminate(
    vectors: Floats,
    labels: Indices,
    sizes: Sequence[int],
    *,
    cost: float,
    classes: int,
    importance: Floats | None = None,
) -> Iterator[Stage]:
    """A stage for each of the falling `sizes`, the first of which is the number of features.

    A feature counts by its squared weights, summed over the classes. The examples' inner products
    are worked out once, and each step only subtracts those of the features that it drops.
    """
    importance = np.ones(len(labels), np.float32) if importance is None else importance
    columns = np.arange(vectors.shape[1])
    # In doubles, or the subtractions would leave the last few features' products to rounding.
    features = vectors.T.astype(np.float64, order="C")
    products = features.T @ features if len(labels) <= MOST_EXAMPLES else None
    for size in sizes:
        columns, dropped = columns[:size], features[columns[size:]]
        if products is None:
            kept = features[columns].T
            weights, bias = solve_primal(kept, labels, importance, cost, classes, "hinge")
        else:
            products -= dropped.T @ dropped
            duals, bias = solve_dual(products, labels, importance, cost, classes)
            weights = features[columns] @ duals
        order = np.lexsort((columns, -np.square(weights).sum(1)))
        columns = columns[order]
        yield Stage(columns, weights[order], bias)


def ranking(stages: Sequence[Indices]) -> Indices:
    """Every feature, the last to go first, from each stage's columns. Each stage's features are
    the first of these."""
    order = stages[0].copy()
    for columns in stages[1:]:
        order[: len(columns)] = columns
    return order
