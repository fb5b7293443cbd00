"""Train, dev and test parts that keep speakers and identical examples on one side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpus import PARTS, Corpus, Indices
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.data_io.splits.conflicts import find_choices
from eartune.data_io.splits.draws import (
    DEV,
    HELD_OUT_SHARE,
    TEST,
    TRAIN,
    Blocks,
    Mask,
    draw,
    find_blocks,
)
from eartune.data_io.splits.given import SplitRequest
from eartune.data_io.splits.grouping import UNLINKED, Grouping, group_corpora
from eartune.data_io.splits.memory import SplitMemory
from eartune.data_io.splits.strata import strata_of

_LARGEST_SHARE_OF_POOL = 1 / 3


@dataclass(frozen=True)
class Split:
    """Each part's rows of a surveyed corpus, in the order of their keys. Test may be empty."""

    train: Indices
    dev: Indices
    test: Indices
    speaker_dependent: bool
    """Speakers are unknown, or some are in several parts, in this corpus or across corpora."""
    dev_given: bool
    """The user named the dev part."""
    test_from_train: bool
    """A draw that release 0.1.0 made took the test part from rows declared as train."""
    grouping: Grouping
    """Which examples belong together, for drawing folds."""
    labelled_test: Indices
    """The test rows that can be scored. A challenge's other test rows can only be predicted."""

    @property
    def labelled(self) -> Indices:
        """The rows of all parts that have labels."""
        return np.concatenate([self.train, self.dev, self.labelled_test])

    @property
    def train_and_dev(self) -> Indices:
        return np.concatenate([self.train, self.dev])


def split_corpora(
    corpora: Sequence[Corpus],
    sources: Sequence[CorpusSource],
    memories: Sequence[SplitMemory],
) -> list[Split]:
    """Split a study's corpora together, so that what they share has the same part in each.

    The study's lists come first, then the `split` column, then the `memories`, to which new draws
    are added. Drawn parts hold each class, or each range of a number, evenly.
    """
    requests = list(map(SplitRequest, corpora, sources, memories))
    strata = [strata_of(request.corpus, request.pool) for request in requests]
    # Release 0.1.0 did not know given folds, and its studies resume with the folds that it drew.
    corpora = [
        replace(corpus, examples=corpus.examples.assign(fold=""))
        if memory.first_release_scopes
        else corpus
        for corpus, memory in zip(corpora, memories, strict=True)
    ]
    groupings = group_corpora(corpora, strata, _local_ids(corpora, sources))

    splits: dict[int, Split] = {}
    errors = []
    for relatives in dict.fromkeys(grouping.relatives for grouping in groupings):
        numbers = [number for number, corpus in enumerate(corpora) if corpus.name in relatives]
        try:
            related = _split_related(
                [requests[number] for number in numbers],
                [groupings[number] for number in numbers],
            )
            splits.update(zip(numbers, related, strict=True))
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    return [splits[number] for number in range(len(corpora))]


def split_as_first_release(
    corpora: Sequence[Corpus],
    sources: Sequence[CorpusSource],
    memories: Sequence[SplitMemory],
) -> list[Split]:
    """Like `split_corpora`, but blind to the people that corpora share, as release 0.1.0 was.

    Such corpora are marked as speaker-dependent. Shared audio or rows are never let through.
    """
    apart = [source.model_copy(update={"local_speaker_ids": True}) for source in sources]
    splits = split_corpora(corpora, apart, memories)
    strata = [corpus.examples["label"] for corpus in corpora]
    groupings = group_corpora(corpora, strata, _local_ids(corpora, sources))
    return [
        split
        if split.grouping.relatives == grouping.relatives
        else replace(split, speaker_dependent=True)
        for split, grouping in zip(splits, groupings, strict=True)
    ]


def _local_ids(corpora: Sequence[Corpus], sources: Sequence[CorpusSource]) -> list[str]:
    pairs = zip(corpora, sources, strict=True)
    return [corpus.name for corpus, source in pairs if source.local_speaker_ids]


def _split_related(requests: Sequence[SplitRequest], groupings: Sequence[Grouping]) -> list[Split]:
    blocks, allowed = find_choices(requests, groupings)
    parts = [request.given.copy() for request in requests]

    def size(number: int) -> tuple[int, str]:
        return groupings[number].table["member"].nunique(), groupings[number].name

    # The smallest corpus has the fewest choices, so it draws first, and the others follow it.
    for number in sorted(range(len(requests)), key=size):
        request = requests[number]
        may_have_test = allowed[blocks[number], TEST].any()
        if request.pool.any():
            pool = groupings[number].take(np.flatnonzero(request.pool))
            pool_blocks = blocks[number][pool.rows]
            drawn = _draw_parts(request, pool, pool_blocks, allowed, size(number)[0])
            parts[number][pool.rows] = drawn
            allowed[pool_blocks] = np.eye(len(PARTS), dtype=bool)[drawn]
        needed = (TRAIN, DEV, TEST) if may_have_test else (TRAIN, DEV)
        _check_parts(request, groupings[number], parts[number], needed)

    shared_people = _people_in_several_parts(groupings, parts)
    splits = []
    for request, grouping, part_of_row in zip(requests, groupings, parts, strict=True):
        request.remember(part_of_row)
        corpus = request.corpus
        if corpus.kind != "classification":
            grouping = grouping.with_strata(strata_of(corpus, part_of_row != TEST))
        rows = grouping.rows
        test = rows[part_of_row[rows] == TEST]
        shares_people = bool(grouping.table["person"].isin(shared_people).any())
        splits.append(
            Split(
                train=rows[part_of_row[rows] == TRAIN],
                dev=rows[part_of_row[rows] == DEV],
                test=test,
                speaker_dependent=grouping.unit == "example" or shares_people,
                dev_given=DEV not in request.drawn_parts,
                test_from_train=request.declares_train and TEST in request.drawn_parts,
                grouping=grouping,
                labelled_test=test[corpus.is_labelled[test]],
            )
        )
    return splits


def _people_in_several_parts(groupings: Sequence[Grouping], parts: Sequence[Indices]) -> Indices:
    """The numbers of those people. `parts` has the part of each row of each corpus."""
    pairs = pd.concat(
        grouping.table[["person"]].assign(part=part_of_row[grouping.rows])
        for grouping, part_of_row in zip(groupings, parts, strict=True)
    )
    people = pairs.drop_duplicates()["person"]
    return people[people.duplicated() & (people != UNLINKED)].to_numpy()


def _draw_parts(
    request: SplitRequest, pool: Grouping, study_blocks: Indices, allowed: Mask, members: int
) -> Indices:
    """The part of each row of the pool. `allowed` has a row for each of the study's blocks."""
    table = pool.table.assign(block=study_blocks)
    blocks = find_blocks(table, links=["block"])
    allowed_here = _allowed_for(blocks, allowed[study_blocks])
    # Given folds keep apart what their makers knew to be alike, so whole folds are held out.
    if pool.given_folds >= len(PARTS):
        folds = find_blocks(table.assign(member=table["fold"]), links=["block"])
        allowed_for_folds = _allowed_for(folds, allowed[study_blocks])
        if allowed_for_folds.any(axis=1).all():
            blocks, allowed_here = folds, allowed_for_folds
        # Test takes the last folds, so that the others keep their numbers in a cross-validation.
        if allowed_for_folds.all():
            allowed_here[: -max(round(HELD_OUT_SHARE * len(folds)), 1), TEST] = False
    # A part is a fifth of the whole corpus, unless the user left little to draw it from.
    share = HELD_OUT_SHARE * members / pool.table["member"].nunique()
    shares = dict.fromkeys(request.drawn_parts, min(share, _LARGEST_SHARE_OF_POOL))
    return draw(blocks, allowed_here, shares)[blocks.of_row]


def _allowed_for(blocks: Blocks, allowed_for_rows: Mask) -> Mask:
    """For each block, the parts that all of its rows may go to."""
    return np.column_stack([~blocks.with_any(~allowed) for allowed in allowed_for_rows.T])


def _unlearnable(corpus: Corpus, is_train: Mask) -> list[str]:
    """The classes and targets of which these rows teach nothing, in words."""
    if corpus.kind == "classification":
        untrained = set(corpus.classes) - set(corpus.examples["label"][is_train].unique())
        return [
            f"has no example of {name}; change the split or leave the class out"
            for name in sorted(untrained)
        ]
    distinct_values = corpus.targets[is_train].nunique()
    return [
        f"has the same {name} in all its rows; change the split or leave {name} out"
        for name in distinct_values.index[distinct_values < 2]
    ]


def _check_parts(
    request: SplitRequest,
    grouping: Grouping,
    parts: Indices,
    needed: Sequence[int],
) -> None:
    too_few = (
        f"would be empty: {grouping.table['member'].nunique()} {grouping.unit}s are too few for "
        "parts that share none, with every class in train; add more, or give a `split` column"
    )
    problems: list[Problem] = [(PARTS[part], too_few) for part in needed if part not in parts]
    if TRAIN in parts:
        problems += [("train", fault) for fault in _unlearnable(request.corpus, parts == TRAIN)]
    if not problems:
        return
    if others := sorted(grouping.relatives - {grouping.name}):
        problems.append((None, f"what it shares with {', '.join(others)} has one part in all"))
    if request.is_remembered.any() or others:
        text = "parts that earlier studies drew are kept; rename a corpus to draw it again"
        problems.append((None, text))
    raise_problems(f"the split of {grouping.name}", problems)
