"""Seeded, stratified choices among blocks: the sets of examples that must stay on one side."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pandas as pd
import scipy

from eartune.data_io.corpus import Indices
from eartune.data_io.splits.grouping import LINKS, link

Mask = npt.NDArray[np.bool_]
TRAIN, DEV, TEST = range(3)
"""The parts' positions in `PARTS`."""
HELD_OUT_SHARE = 0.2
_UNDECIDED = -1
# With few blocks, one order can leave a part without a stratum by bad luck, so more are tried.
_FEW_BLOCKS = 200
_ATTEMPTS = 30


@dataclass(frozen=True)
class Blocks:
    """Speakers or dialogues, joined where they share examples; without those, distinct examples.

    Blocks and strata are numbered by name, so nothing here depends on row order.
    """

    of_row: Indices
    counts: "scipy.sparse.csr_array"
    """Examples by block and stratum."""

    def __len__(self) -> int:
        return self.counts.shape[0]

    def stratum_counts(self, chosen: Mask) -> Indices:
        """How many examples of each stratum the chosen blocks have."""
        return self.counts.T @ chosen.astype(np.intp)

    def with_any(self, rows: Mask) -> Mask:
        """Which blocks have any of these rows."""
        return np.bincount(self.of_row[rows], minlength=len(self)) > 0


def find_blocks(table: pd.DataFrame, links: Iterable[str] = LINKS) -> Blocks:
    """The blocks of a `Grouping`'s table: its members, joined by these columns."""
    members = pd.factorize(table["member"], sort=True)[0]
    block_of_row = link(members, [table[column].to_numpy() for column in links])[members]
    stratum_of_row, strata = pd.factorize(table["stratum"], sort=True)
    shape = (block_of_row.max(initial=-1) + 1, len(strata))
    ones = np.ones(len(table), np.intp)
    counts = scipy.sparse.coo_array((ones, (block_of_row, stratum_of_row)), shape)
    return Blocks(block_of_row, counts.tocsr())


def draw(blocks: Blocks, allowed: Mask, shares: Mapping[int, float]) -> Indices:
    """A part for each block: about these shares of them for dev and test, and the rest for train.

    `allowed` has a row for each block, with the parts that it may go to. Train keeps every
    stratum that it can; the others get every stratum where a draw is found that allows it.
    """
    decided = np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), _UNDECIDED)
    blocks_per_stratum = blocks.counts.astype(bool).sum(axis=0)
    unavoidable_gaps = int(np.maximum(len(shares) + 1 - blocks_per_stratum, 0).sum())
    attempts = []
    for seed in range(_ATTEMPTS if len(blocks) <= _FEW_BLOCKS else 1):
        order = _stratified_order(blocks, seed)
        parts = decided.copy()
        for filled, (part, share) in enumerate(shares.items()):
            size = max(1, round(share * len(blocks)))
            candidates = order[allowed[order, part]]
            _fill(blocks, candidates, parts, part, size=size, spare=len(shares) - filled)
        parts[parts == _UNDECIDED] = TRAIN
        counts = np.array([blocks.stratum_counts(parts == part) for part in shares])
        empty_parts = np.count_nonzero(counts.sum(axis=1) == 0)
        gaps = np.count_nonzero(counts == 0)
        attempts.append(((empty_parts, gaps), parts))
        if not empty_parts and gaps <= unavoidable_gaps:
            break
    _, best_parts = min(attempts, key=lambda attempt: attempt[0])
    return best_parts


def deal(blocks: Blocks, count: int, in_corpus: Mask, seed: int = 0) -> Indices:
    """A fold for each block, so that folds are alike in size and strata.

    `in_corpus` has a row for each block, with the corpora that it belongs to. Folds that lack one
    of those corpora are served first. Each `seed` gives another deal.
    """
    order = _shuffled(len(blocks), seed)
    starts = blocks.counts.indptr
    strata = blocks.counts.indices
    sizes = blocks.counts.sum(axis=1)
    folds = np.empty(len(blocks), np.intp)
    if in_corpus.shape[1] == 1 and np.mean(sizes == 1) > 0.9:
        # Single examples can simply be dealt out, one stratum after another.
        order = order[np.argsort(strata[starts[order]], kind="stable")]
        folds[order] = np.arange(len(blocks)) % count
        return folds

    shares = blocks.counts.data / blocks.counts.sum(axis=0)[strata]
    largest_shares = np.maximum.reduceat(shares, starts[:-1])
    fold_shares = np.zeros((count, blocks.counts.shape[1]))
    fold_sizes = np.zeros(count)
    fold_corpora = np.zeros((count, in_corpus.shape[1]), bool)
    # Dealing the largest blocks first gives the most even folds, but always much the same ones.
    if seed == 0:
        order = order[np.argsort(-largest_shares[order], kind="stable")]
    for block in order:
        entries = slice(starts[block], starts[block + 1])
        corpora_present = np.count_nonzero(fold_corpora & in_corpus[block], axis=1)
        # Next comes the fold whose sum of squared shares grows least, and then the smallest.
        growth = (fold_shares[:, strata[entries]] * shares[entries]).sum(axis=1).round(12)
        fold = np.lexsort((fold_sizes, growth, corpora_present))[0]
        folds[block] = fold
        fold_shares[fold, strata[entries]] += shares[entries]
        fold_sizes[fold] += sizes[block]
        fold_corpora[fold] |= in_corpus[block]
    return folds


def _shuffled(count: int, seed: int) -> Indices:
    # Unlike Generator's, RandomState's stream is the same in every version of NumPy.
    return np.random.RandomState(seed).permutation(count)


def _stratified_order(blocks: Blocks, seed: int) -> Indices:
    """A shuffle whose every prefix holds the blocks of each single stratum in proportion."""
    order = _shuffled(len(blocks), seed)
    starts = blocks.counts.indptr
    has_one_stratum = np.diff(starts) == 1
    strata = pd.Series(np.where(has_one_stratum, blocks.counts.indices[starts[:-1]], -1)[order])
    by_stratum = strata.groupby(strata)
    position = (by_stratum.cumcount() + 0.5) / by_stratum.transform("size")
    return order[np.argsort(position.to_numpy(), kind="stable")]


def _fill(
    blocks: Blocks, candidates: Indices, parts: Indices, part: int, *, size: int, spare: int
) -> None:
    """Move undecided candidates into `part`: first for its missing strata, then up to its size.

    Each stratum keeps `spare` blocks for the parts still to come if it can, and always one.
    """
    present = blocks.counts.astype(bool).astype(np.intp)
    starts = present.indptr.tolist()
    strata = present.indices.tolist()
    blocks_left = (present.T @ np.isin(parts, (_UNDECIDED, TRAIN)).astype(np.intp)).tolist()
    covered = set(np.flatnonzero(blocks.stratum_counts(parts == part)).tolist())
    taken = np.count_nonzero(parts == part)

    def strata_of(block: int) -> list[int]:
        return strata[starts[block] : starts[block + 1]]

    def can_take(block: int, leave: int) -> bool:
        is_free = parts[block] == _UNDECIDED
        return is_free and all(blocks_left[stratum] > leave for stratum in strata_of(block))

    def take(block: int) -> None:
        nonlocal taken
        for stratum in strata_of(block):
            blocks_left[stratum] -= 1
        covered.update(strata_of(block))
        parts[block] = part
        taken += 1

    by_stratum = present[candidates].tocsc()
    for stratum in np.argsort(blocks_left, kind="stable").tolist():
        if stratum in covered:
            continue
        entries = slice(by_stratum.indptr[stratum], by_stratum.indptr[stratum + 1])
        holders = candidates[by_stratum.indices[entries]]
        choices = (block for leave in (spare, 1) for block in holders if can_take(block, leave))
        if (choice := next(choices, None)) is not None:
            take(choice)
    for block in candidates.tolist():
        if taken >= size:
            break
        if can_take(block, spare):
            take(block)
