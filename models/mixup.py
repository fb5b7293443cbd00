"""Mixup, within and across corpora: which examples are mixed, and in what shares."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from eartune.data_io.corpus import Floats, Indices
from eartune.features.parameters import Domain, Parameter, Positive


def mixup_parameters(k: Domain, alpha: Domain) -> dict[str, Parameter]:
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
    """For each step of `real` examples: each as it is, and k mixes of it with others of the step.

    The arrays are steps × real·(k + 1), shuffled within a step, and number the real examples
    through all steps.
    """
    drawn = rng.permuted(np.tile(np.arange(real * (k + 1)), (steps, 1)), axis=1)
    first, artificial = drawn % real, drawn >= real
    other = (first + rng.integers(1, max(real, 2), drawn.shape)) % real
    share = np.where(artificial, rng.beta(alpha, alpha, drawn.shape), 1).astype(np.float32)
    offset = real * np.arange(steps)[:, np.newaxis]
    return Mixture(first + offset, np.where(artificial, other, first) + offset, share)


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
    steps = -(-max(sizes) // batch)
    orders = [
        np.concatenate([rng.permutation(size) for _ in range(-(-steps * batch // size))])
        for size in sizes
    ]
    real = np.stack([order[: steps * batch].reshape(steps, batch) for order in orders], axis=1)
    runs = []
    for run in np.array_split(real, -(-steps // most)):
        mixed = mix(len(sizes) * batch, k=k, alpha=alpha, rng=rng, steps=len(run))
        runs.append(Steps(run, Mixture._make(part.reshape(-1, batch) for part in mixed)))
    return runs
