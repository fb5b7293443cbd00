"""Train, dev and test parts that keep speakers and identical examples on one side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpus import PARTS, Corpus, Indices
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.data_io.splits.conflicts import find_choices
from eartune.data_io.splits.draws import DEV, HELD_OUT_SHARE, TEST, TRAIN, Mask, draw, find_blocks
from eartune.data_io.splits.given import SplitRequest
from eartune.data_io.splits.grouping import UNLINKED, Grouping, group_corpora
from eartune.data_io.splits.memory import SplitMemory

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

    @property
    def train_and_dev(self) -> Indices:
        return np.concatenate([self.train, self.dev])


def split_corpora(
    corpora: Sequence[Corpus],
    sources: Sequence[CorpusSource],
    *rest: Sequence[Any],
) -> list[Split]:
    """Split a study's corpora together, so that what they share has the same part in each.

    The study's lists come first, then the `split` column, then the `memories`, to which new draws
    are added. Drawn parts hold each of the `strata` evenly.
    """
    memories = rest[-1]
    strata = [corpus.examples['label'] for corpus in corpora]
    requests = list(map(SplitRequest, corpora, sources, memories))
    groupings = group_corpora(corpora, strata, _local_ids(corpora, sources))

    splits: dict[int, Split] = {}
    errors = []
    for relatives in dict.fromkeys(grouping.relatives for grouping in groupings):
        numbers = [number for number, corpus in enumerate(corpora) if corpus.name in relatives]
        try:
            related = _split_related(
                [requests[number] for number in numbers],
                [groupings[number] for number in numbers],
                [strata[number] for number in numbers],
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
    *rest: Sequence[Any],
) -> list[Split]:
    """Like `split_corpora`, but blind to the people that corpora share, as release 0.1.0 was.

    Such corpora are marked as speaker-dependent. Shared audio or rows are never let through.
    """
    memories = rest[-1]
    strata = [corpus.examples['label'] for corpus in corpora]
    apart = [source.model_copy(update={"local_speaker_ids": True}) for source in sources]
    splits = split_corpora(corpora, apart, strata, memories)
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


def _split_related(
    requests: Sequence[SplitRequest], groupings: Sequence[Grouping], strata: Sequence[pd.Series]
) -> list[Split]:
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
        _check_parts(request, groupings[number], strata[number], parts[number], needed)

    shared_people = _people_in_several_parts(groupings, parts)
    splits = []
    for request, grouping, part_of_row in zip(requests, groupings, parts, strict=True):
        request.remember(part_of_row)
        rows = grouping.rows
        shares_people = bool(grouping.table["person"].isin(shared_people).any())
        splits.append(
            Split(
                train=rows[part_of_row[rows] == TRAIN],
                dev=rows[part_of_row[rows] == DEV],
                test=rows[part_of_row[rows] == TEST],
                speaker_dependent=grouping.unit == "example" or shares_people,
                dev_given=DEV not in request.drawn_parts,
                test_from_train=request.declares_train and TEST in request.drawn_parts,
                grouping=grouping,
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
    blocks = find_blocks(pool.table.assign(block=study_blocks), links=["block"])
    allowed_here = np.empty((len(blocks), len(PARTS)), bool)
    allowed_here[blocks.of_row] = allowed[study_blocks]
    # A part is a fifth of the whole corpus, unless the user left little to draw it from.
    share = HELD_OUT_SHARE * members / pool.table["member"].nunique()
    shares = dict.fromkeys(request.drawn_parts, min(share, _LARGEST_SHARE_OF_POOL))
    return draw(blocks, allowed_here, shares)[blocks.of_row]


def _check_parts(
    request: SplitRequest,
    grouping: Grouping,
    strata: pd.Series,
    parts: Indices,
    needed: Sequence[int],
) -> None:
    too_few = (
        f"would be empty: {grouping.table['member'].nunique()} {grouping.unit}s are too few for "
        "parts that share none, with every class in train; add more, or give a `split` column"
    )
    problems: list[Problem] = [(PARTS[part], too_few) for part in needed if part not in parts]
    if TRAIN in parts:
        untrained = set(strata.unique()) - set(strata[parts == TRAIN].unique())
        problems += [
            ("train", f"has no example of {stratum}; change the split or leave the class out")
            for stratum in sorted(untrained)
        ]
    if not problems:
        return
    if others := sorted(grouping.relatives - {grouping.name}):
        problems.append((None, f"what it shares with {', '.join(others)} has one part in all"))
    if request.is_remembered.any() or others:
        text = "parts that earlier studies drew are kept; rename a corpus to draw it again"
        problems.append((None, text))
    raise_problems(f"the split of {grouping.name}", problems)
