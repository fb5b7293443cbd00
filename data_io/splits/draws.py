"""Seeded, class-aware choices among blocks: the examples that must stay on one side."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from eartune.data_io.corpus import Indices

Mask = npt.NDArray[np.bool_]


@dataclass(frozen=True)
class Blocks:
    """Speakers or dialogues, joined where they share audio; without those, distinct examples.

    Blocks and classes are numbered by name, so nothing here depends on row order.
    """

    of_row: Indices
    counts: sparse.csr_array
    """Examples by block and class."""

    def __len__(self) -> int:
        return self.counts.shape[0]

    def class_counts(self, chosen: Mask) -> Indices:
        return self.counts.T @ chosen.astype(np.intp)


def find_blocks(groups: pd.Series, keys: pd.Series, labels: pd.Series) -> Blocks:
    group, names = pd.factorize(groups, sort=True)
    key, distinct = pd.factorize(keys)
    # Each row links its group to one group that has the same audio.
    owner = np.empty(len(distinct), np.intp)
    owner[key] = group
    links = sparse.coo_array((np.ones(len(group)), (group, owner[key])), (len(names), len(names)))
    count, component = connected_components(links, directed=False)
    of_row = pd.factorize(component)[0][group]
    label, classes = pd.factorize(labels, sort=True)
    ones = np.ones(len(label), np.intp)
    return Blocks(of_row, sparse.coo_array((ones, (of_row, label)), (count, len(classes))).tocsr())


def draw(blocks: Blocks, fixed: Indices, shares: dict[int, float]) -> Indices:
    """A part for each block whose `fixed` part is -1: one in `shares`, or else part 0.

    Part 0 keeps every class that it can; the others get every class where a draw is found that
    allows it.
    """
    best, fewest = fixed, None
    holders = blocks.counts.astype(bool).sum(axis=0)
    unavoidable = int(np.maximum(len(shares) + 1 - holders, 0).sum())
    # With few blocks one order can paint itself into a corner; with many it cannot, and costs more.
    for seed in range(30 if len(blocks) <= 200 else 1):
        order = _stratified_order(blocks, seed)
        parts = fixed.copy()
        for done, (part, share) in enumerate(shares.items()):
            _fill(
                blocks, order, parts, part, max(1, round(share * len(blocks))), len(shares) - done
            )
        parts[parts < 0] = 0
        counts = np.array([blocks.class_counts(parts == part) for part in shares])
        flaws = (int((counts.sum(axis=1) == 0).sum()), int((counts == 0).sum()))
        if fewest is None or flaws < fewest:
            best, fewest = parts, flaws
        if flaws <= (0, unavoidable):
            break
    return best


def deal(blocks: Blocks, count: int) -> Indices:
    """A fold for each block, so that folds are alike in size and classes and none is empty."""
    order = _shuffled(len(blocks), 0)
    starts, classes = blocks.counts.indptr, blocks.counts.indices
    sizes = blocks.counts.sum(axis=1)
    folds = np.empty(len(blocks), np.intp)
    if np.mean(sizes == 1) > 0.9:  # single examples: deal them out class by class
        order = order[np.argsort(classes[starts[order]], kind="stable")]
        folds[order] = np.arange(len(blocks)) % count
        return folds
    shares = blocks.counts.data / blocks.counts.sum(axis=0)[classes]
    weights = np.maximum.reduceat(shares, starts[:-1])
    held, filled = np.zeros((count, blocks.counts.shape[1])), np.zeros(count)
    for block in order[np.argsort(-weights[order], kind="stable")]:
        own = slice(starts[block], starts[block + 1])
        # The fold where the sum of squared class shares grows least; of equals, the smallest.
        growth = (held[:, classes[own]] * shares[own]).sum(axis=1).round(12)
        fold = folds[block] = np.lexsort((filled, growth))[0]
        held[fold, classes[own]] += shares[own]
        filled[fold] += sizes[block]
    return folds


def _shuffled(count: int, seed: int) -> Indices:
    # Unlike Generator's, RandomState's stream is the same in every version of NumPy.
    return np.random.RandomState(seed).permutation(count)


def _stratified_order(blocks: Blocks, seed: int) -> Indices:
    """A shuffle whose every prefix holds each class's single-class blocks in proportion."""
    order = _shuffled(len(blocks), seed)
    starts = blocks.counts.indptr
    strata = pd.Series(
        np.where(np.diff(starts) == 1, blocks.counts.indices[starts[:-1]], -1)[order]
    )
    by_stratum = strata.groupby(strata)
    position = (by_stratum.cumcount() + 0.5) / by_stratum.transform("size")
    return order[np.argsort(position.to_numpy(), kind="stable")]


def _fill(blocks: Blocks, order: Indices, parts: Indices, part: int, size: int, spare: int) -> None:
    """Move free blocks into `part`: first for its missing classes, then up to its size.

    Each class keeps `spare` blocks for the parts still to come if it can, and always one.
    """
    present = blocks.counts.astype(bool).astype(np.intp)
    starts, classes = present.indptr.tolist(), present.indices.tolist()
    holders = (present.T @ (parts <= 0).astype(np.intp)).tolist()
    covered = set(np.flatnonzero(blocks.class_counts(parts == part)).tolist())
    taken = int((parts == part).sum())

    def take(block: int, leave: int) -> bool:
        nonlocal taken
        own = classes[starts[block] : starts[block + 1]]
        if parts[block] >= 0 or any(holders[label] <= leave for label in own):
            return False
        for label in own:
            holders[label] -= 1
        covered.update(own)
        parts[block] = part
        taken += 1
        return True

    by_class = present[order].tocsc()
    for label in np.argsort(holders, kind="stable").tolist():
        candidates = order[by_class.indices[by_class.indptr[label] : by_class.indptr[label + 1]]]
        if label not in covered:
            any(take(block, leave) for leave in (spare, 1) for block in candidates)
    for block in order.tolist():
        if taken >= size:
            break
        take(block, spare)
