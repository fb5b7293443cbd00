"""Mixup, within and across corpora: which examples are mixed, and in what shares."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from eartune.data_io.corpus import Floats, Indices
from eartune.features.parameters import Domain, Parameter, Positive


def mixup_parameters(k: Domain, alpha: Domain) -> dict[str, Parameter]:
    """The parameters of mixup, with these default domains."""
    return {
        "mixup_k": Parameter(Annotated[int, Field(ge=0, le=100)], k),
        "mixup_alpha": Parameter(Positive, alpha, when=lambda params: params["mixup_k"] > 0),
    }


class Mixture(NamedTuple):
    """Each example is `share` of the real example `first` and the rest of `second`."""

    first: Indices
    second: Indices
    share: Floats


def mix(real: int, *, k: int, alpha: float, rng: np.random.Generator, steps: int = 1) -> Mixture:
    """Draw each step's `real` examples as they are, and k mixes of each with others of the step.

    The arrays have a row of real·(k + 1) shuffled examples for each step. They number the real
    examples through all the steps.

    >>> mixture = mix(4, k=2, alpha=0.5, rng=np.random.default_rng(0))
    >>> mixture.share.shape, int((mixture.first == mixture.second).sum())
    ((1, 12), 4)
    """
    places = rng.permuted(np.tile(np.arange(real * (k + 1)), (steps, 1)), axis=1)
    first = places % real
    is_artificial = places >= real
    # A shift of at least one keeps an example from being mixed with itself.
    partner = (first + rng.integers(1, max(real, 2), places.shape)) % real
    second = np.where(is_artificial, partner, first)
    share = np.where(is_artificial, rng.beta(alpha, alpha, places.shape), 1).astype(np.float32)
    step_starts = real * np.arange(steps)[:, np.newaxis]
    return Mixture(first + step_starts, second + step_starts, share)


class Steps(NamedTuple):
    """Some steps of training. The real examples are numbered by step, then corpus, then place."""

    real: Indices
    """Steps × corpora × batch: the examples of each corpus that each step takes."""
    batches: Mixture
    """Batches × batch: n(k + 1) batches for each step."""


def epoch_of_steps(
    sizes: Sequence[int], *, batch: int, k: int, alpha: float, most: int, rng: np.random.Generator
) -> list[Steps]:
    """An epoch in runs of at most `most` steps, each taking one real batch from each corpus.

    It lasts until the largest corpus has been seen once; the others go round again.
    """
    steps = math.ceil(max(sizes) / batch)
    orders = [_shuffled_rounds(size, steps * batch, rng).reshape(steps, batch) for size in sizes]
    real = np.stack(orders, axis=1)
    runs = []
    for run in np.array_split(real, math.ceil(steps / most)):
        mixed = mix(len(sizes) * batch, k=k, alpha=alpha, rng=rng, steps=len(run))
        runs.append(Steps(run, Mixture._make(part.reshape(-1, batch) for part in mixed)))
    return runs


def _shuffled_rounds(size: int, count: int, rng: np.random.Generator) -> Indices:
    """`count` example numbers, from as many shuffled passes through a corpus as that takes."""
    rounds = [rng.permutation(size) for _ in range(math.ceil(count / size))]
    return np.concatenate(rounds)[:count]
