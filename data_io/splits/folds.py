"""Cross-validation folds that keep speakers and identical examples on one side, in all corpora."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from eartune.data_io.corpus import PARTS, Indices
from eartune.data_io.errors import InputError
from eartune.data_io.splits.draws import DEV, HELD_OUT_SHARE, Blocks, deal, draw, find_blocks
from eartune.data_io.splits.grouping import Grouping

Fold = tuple[Indices, Indices]
"""The rows to fit and the rows held out."""


class _RelatedCorpora:
    """Corpora that share examples or people, as one set of blocks."""

    def __init__(self, groupings: Sequence[Grouping], fewest_given: int) -> None:
        """A lone corpus's given folds are the blocks, if it has `fewest_given` of them."""
        self.groupings = groupings
        self.has_given_folds = len(groupings) == 1 and groupings[0].given_folds >= fewest_given
        table = pd.concat(grouping.table for grouping in groupings)
        if self.has_given_folds:
            table = table.assign(member=table["fold"])
        self.blocks: Blocks = find_blocks(table)
        sizes = [len(grouping.table) for grouping in groupings]
        self._corpus_of_row = np.repeat(np.arange(len(groupings)), sizes)
        corpora = range(len(groupings))
        self.in_corpus = np.column_stack(
            [self.blocks.with_any(self._corpus_of_row == corpus) for corpus in corpora]
        )
        self.block_counts: list[int] = self.in_corpus.sum(axis=0).tolist()

    def by_corpus(self, of_block: Indices) -> Iterator[tuple[Grouping, Indices]]:
        """Each corpus, with the value of its block for each of its rows."""
        of_row = of_block[self.blocks.of_row]
        for corpus, grouping in enumerate(self.groupings):
            yield grouping, of_row[self._corpus_of_row == corpus]

    def allows(self, count: int) -> bool:
        """Whether each of so many folds gets examples of every corpus."""
        if count > min(self.block_counts):
            return False
        if len(self.groupings) == 1:
            return True
        folds = deal(self.blocks, count, self.in_corpus)
        return all(len(np.unique(numbers)) == count for _, numbers in self.by_corpus(folds))

    def describe(self, grouping: Grouping) -> str:
        """How many blocks a corpus has, in words."""
        count = self.block_counts[[other.name for other in self.groupings].index(grouping.name)]
        text = f"{grouping.name} has {count} here"
        if grouping.table["member"].nunique() > count:
            text += " (those that share identical audio or rows count as one)"
        if others := [other.name for other in self.groupings if other is not grouping]:
            text += f", and is divided together with {', '.join(others)}"
        return text


def grouped_folds(groupings: Sequence[Grouping], count: int, seed: int = 0) -> list[list[Fold]]:
    """For each corpus, `count` folds of its rows in `groupings`.

    A speaker or an example that several corpora share is held out in the same fold of each. Each
    `seed` gives other folds. The folds that a table gives are kept whole, unless there are too few.
    """
    if count < 2:
        raise InputError(f"cross-validation needs at least 2 folds; got {count}")
    folds = {}
    for related in _related_sets(groupings, count):
        if not related.allows(count):
            smallest = related.groupings[int(np.argmin(related.block_counts))]
            raise InputError(
                f"{count} folds need {count} {smallest.unit}s, since each is held out whole, but "
                f"{related.describe(smallest)}; ask for fewer folds"
            )
        if related.has_given_folds and len(related.blocks) == count:
            fold_of_block = np.arange(count)
        else:
            fold_of_block = deal(related.blocks, count, related.in_corpus, seed)
        for grouping, numbers in related.by_corpus(fold_of_block):
            rows = grouping.rows
            folds[grouping.name] = [
                (rows[numbers != number], rows[numbers == number]) for number in range(count)
            ]
    return [folds[grouping.name] for grouping in groupings]


def most_folds(groupings: Sequence[Grouping], limit: int) -> int:
    """How many folds, up to `limit`, all of these corpora allow; 1 if they allow none."""
    related_sets = _related_sets(groupings, 2)
    for count in range(limit, 1, -1):
        if all(related.allows(count) for related in related_sets):
            return count
    return 1


def given_fold_count(groupings: Sequence[Grouping]) -> int:
    """How many folds these corpora's tables give, if all give the same number; otherwise 0."""
    counts = {
        len(related.blocks) if related.has_given_folds else 0
        for related in _related_sets(groupings, 2)
    }
    return counts.pop() if len(counts) == 1 else 0


def hold_out(groupings: Sequence[Grouping], share: float = HELD_OUT_SHARE) -> list[Fold]:
    """For each corpus, rows to fit, which have every stratum, and those of a share of speakers."""
    folds = {}
    for related in _related_sets(groupings, len(PARTS)):
        anywhere = np.ones((len(related.blocks), len(PARTS)), bool)
        for grouping, parts in related.by_corpus(draw(related.blocks, anywhere, {DEV: share})):
            if not (parts == DEV).any():
                raise InputError(
                    f"no {grouping.unit} can be held out and leave every class to train on: "
                    f"{related.describe(grouping)}"
                )
            folds[grouping.name] = (grouping.rows[parts != DEV], grouping.rows[parts == DEV])
    return [folds[grouping.name] for grouping in groupings]


def _related_sets(groupings: Sequence[Grouping], fewest_given: int) -> list[_RelatedCorpora]:
    sets: dict[frozenset[str], list[Grouping]] = {}
    for grouping in groupings:
        sets.setdefault(grouping.relatives, []).append(grouping)
    return [_RelatedCorpora(members, fewest_given) for members in sets.values()]
