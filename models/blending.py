"""Choosing the shares in which several models' predictions are averaged."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats
from eartune.models.cross_fitting import Masks, Predictions
from eartune.models.scaling import standardised
from eartune.models.search_data import SearchData

# Shares are multiples of one in this many. Finer ones would only fit the noise of a small dev part.
ROUNDS = 10


def blend(options: Sequence[Predictions], shares: Sequence[float]) -> list[Floats]:
    """For each corpus, the options' predictions averaged by their shares."""
    weights = np.array(shares, np.float32)
    return [np.average(corpus, axis=0, weights=weights) for corpus in zip(*options, strict=True)]


def choose_shares(
    data: SearchData, options: Sequence[Predictions], *, most: int, masks: Masks | None = None
) -> list[float]:
    """A share for each option, of which at most `most` are above zero.

    This is the greedy selection of Caruana and others (2004): each round adds the option that
    helps most, and an option may be added again. It is judged by the squared error, which moves
    with every example, where a count of right answers would move with only a few.
    """
    products = _error_products(data, options, masks)
    counts = np.zeros(len(options))
    for _ in range(ROUNDS):
        # This is how much the summed errors' square would grow by adding each option.
        growth = 2 * products @ counts + products.diagonal()
        if np.count_nonzero(counts) == most:
            growth[counts == 0] = np.inf
        counts[growth.argmin()] += 1
    return (counts / ROUNDS).tolist()


def _error_products(
    data: SearchData, options: Sequence[Predictions], masks: Masks | None
) -> npt.NDArray[np.float64]:
    """For each pair of options, the mean product of their errors on the scored corpora."""
    products = np.zeros((len(options), len(options)))
    task = data.task
    for index, corpus in enumerate(data.corpora):
        visible = masks[index] if masks else np.ones(len(corpus.dev), bool)
        if data.target not in (None, corpus.name) or not visible.any():
            continue
        rows = corpus.dev[visible]
        units = corpus.units_of(rows)
        targets = task.pool_targets(corpus.labels[rows], units)
        pooled = np.array([task.pool(option[index][visible], units) for option in options])
        # Each target counts the same whatever its unit, and a missing value is no error.
        scaling = task.scaling(targets)
        ideal = standardised(task.ideal_outputs(targets), scaling)
        errors = np.nan_to_num(standardised(pooled, scaling) - ideal)
        errors *= np.sqrt(task.balancing_weights(targets) / len(targets))[:, np.newaxis]
        flat = errors.reshape(len(options), -1)
        products += flat @ flat.T
    return products
