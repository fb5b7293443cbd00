"""Which examples must stay on one side of any split, within a corpus and across corpora."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import scipy

from eartune.data_io.corpus import Corpus, Indices, Unit
from eartune.data_io.splits.identity import fingerprints, plain_id, shared_columns

UNLINKED = -1
LINKS = ("key", "example", "person", "decision")
"""Rows that are equal in any of these columns of a `Grouping` stay on one side."""


@dataclass(frozen=True)
class Grouping:
    """All that a draw needs to know of a corpus's examples.

    `table` is indexed by the examples' positions in the corpus and sorted by their keys, so that
    nothing depends on the order of the user's rows. Its columns hold numbers:

    - `member`: the speaker or dialogue, or the key where speakers are unknown;
    - `key` and `stratum`: the example's key, and what parts should hold evenly, such as its class;
    - `example`: equal for the same audio or row, in any corpus of the study;
    - `person`: equal for the same speaker or dialogue, in any corpus of the study;
    - `decision`: equal for the examples that `decide_by` decides on together;
    - `fold`: the fold that the user's table gives, in the order of the folds' names.

    `member`, `key`, `stratum` and `decision` are never equal in two corpora. The last four may be
    `UNLINKED`, and they are for an unlabelled example, which nothing can be scored on.
    """

    name: str
    unit: Unit
    table: pd.DataFrame
    relatives: frozenset[str]
    """The corpora that share examples or people with this one, even by way of others, and itself.
    They are always divided together."""

    @property
    def rows(self) -> Indices:
        return self.table.index.to_numpy(np.intp)

    @property
    def given_folds(self) -> int:
        """How many folds the user's table gives these rows. It is 0 if they cannot be used.

        They can be if every row has one, and no speaker, decision or example is in two of them.
        """
        folds = self.table["fold"]
        if (folds == UNLINKED).any() or any(map(self.straddles_folds, LINKS)):
            return 0
        return folds.nunique()

    def straddles_folds(self, column: str) -> bool:
        """Whether rows that are equal in this column have different given folds."""
        pairs = self.table.loc[self.table[column] != UNLINKED, [column, "fold"]].drop_duplicates()
        return bool(pairs[column].duplicated().any())

    def with_strata(self, strata: pd.Series) -> Self:
        """The grouping of all of a corpus's rows, with these names for their strata."""
        stratum = pd.Series(_numbered(strata) + self.table["stratum"].min())
        table = self.table.assign(stratum=stratum)
        return replace(self, table=table.sort_values(["key", "member", "stratum"]))

    def take(self, rows: Indices) -> Self:
        """The grouping of just these examples of the corpus."""
        return replace(self, table=self.table[np.isin(self.rows, rows, kind="table")])

    def without(self, others: Iterable[Self]) -> Self:
        """The grouping of the examples that share neither content nor a speaker with `others`."""
        table = self.table
        for other in others:
            for column in ("example", "person"):
                is_shared = table[column].isin(other.table[column]) & (table[column] != UNLINKED)
                table = table[~is_shared]
        return replace(self, table=table)


def group_corpora(
    corpora: Sequence[Corpus], strata: Sequence[pd.Series], local_ids: Collection[str] = ()
) -> list[Grouping]:
    """The grouping of each of a study's surveyed corpora.

    Equal speaker ids from one file are one person, except in the corpora that `local_ids` names.
    """
    corpus_of_row = np.repeat(np.arange(len(corpora)), [len(corpus) for corpus in corpora])
    is_labelled = np.concatenate([corpus.is_labelled for corpus in corpora])
    examples = np.where(is_labelled, _example_numbers(corpora), UNLINKED)
    people = np.where(is_labelled, _person_numbers(corpora, local_ids), UNLINKED)
    set_of_corpus = link(corpus_of_row, [examples, people])

    groupings = []
    for number, corpus in enumerate(corpora):
        in_corpus = corpus_of_row == number
        keys = _numbered(corpus.examples["key"])
        members = keys if corpus.unit == "example" else _numbered(corpus.examples["group"])
        table = pd.DataFrame({"key": keys, "member": members, "stratum": _numbered(strata[number])})
        offset = in_corpus.argmax()  # This keeps the numbers of different corpora apart.
        table = (table + offset).assign(
            example=examples[in_corpus],
            person=people[in_corpus],
            decision=_where_given(corpus, "decision", offset),
            fold=_where_given(corpus, "fold", 0),
        )
        related = np.flatnonzero(set_of_corpus == set_of_corpus[number]).tolist()
        groupings.append(
            Grouping(
                corpus.name,
                corpus.unit,
                table.sort_values(["key", "member", "stratum"]),
                frozenset(corpora[other].name for other in related),
            )
        )
    return groupings


def link(members: Indices, links: Iterable[Indices]) -> Indices:
    """A set's number for each member, joining members whose rows are equal in any of `links`.

    `members` numbers each row's member from 0. Sets are numbered in the order of their first
    members.

    >>> link(np.array([0, 1, 2, 2]), [np.array([7, UNLINKED, UNLINKED, 7])]).tolist()
    [0, 1, 0]
    """
    count = int(members.max(initial=-1)) + 1
    graph = scipy.sparse.csr_array((count, count))
    for values in links:
        linked = members[values != UNLINKED]
        value_of_row, distinct = pd.factorize(values[values != UNLINKED])
        # Each row links its member to one member that has the same value.
        holders = np.empty(len(distinct), np.intp)
        holders[value_of_row] = linked
        edges = (linked, holders[value_of_row])
        graph = graph + scipy.sparse.csr_array((np.ones(len(linked)), edges), (count, count))
    _, components = scipy.sparse.csgraph.connected_components(graph, directed=False)
    return pd.factorize(components)[0]


def _numbered(names: pd.Series) -> Indices:
    return pd.factorize(names, sort=True)[0]


def _where_given(corpus: Corpus, column: str, offset: int) -> Indices:
    """A number for each labelled example's name in the column, such that 10 follows 9."""
    names = corpus.examples.get(column, pd.Series("", corpus.examples.index))
    is_given = (names != "").to_numpy() & corpus.is_labelled
    if not is_given.any():
        return np.full(len(corpus), UNLINKED)
    padded = names.str.rjust(names.str.len().max())
    return np.where(is_given, _numbered(padded) + offset, UNLINKED)


def _example_numbers(corpora: Sequence[Corpus]) -> Indices:
    """Examples are the same if their content shows it, or if they are one row of one file."""
    columns = shared_columns(corpora)
    contents = pd.concat([fingerprints(corpus, columns) for corpus in corpora])
    by_content = pd.factorize(contents.mask(contents == ""))[0]
    if len(corpora) == 1:
        return by_content
    places = pd.concat(_places(corpus).assign(corpus=corpus.name) for corpus in corpora)
    by_row = places.groupby(["file", "row"])
    by_place = np.where(by_row["corpus"].transform("nunique") > 1, by_row.ngroup(), UNLINKED)
    return link(np.arange(len(places)), [by_content, by_place])


def _places(corpus: Corpus) -> pd.DataFrame:
    """The resolved file and the row of each example."""
    examples = corpus.examples
    files = examples.get("table", pd.Series(str(corpus.source), examples.index))
    resolved = {file: str(Path(file).resolve()) for file in files.unique()}
    return examples[["row"]].assign(file=files.map(resolved))


def _person_numbers(corpora: Sequence[Corpus], local_ids: Collection[str]) -> Indices:
    # Ids mean the same throughout a file, or only within a corpus.
    scopes = [
        corpus.name if corpus.name in local_ids else corpus.source.resolve() for corpus in corpora
    ]
    numbers: dict[tuple[object, str], int] = {}
    people = []
    for corpus, scope in zip(corpora, scopes, strict=True):
        if corpus.unit == "example":
            people.append(np.full(len(corpus), UNLINKED))
            continue
        speaker_of_row, speakers = pd.factorize(corpus.examples["group"])
        names = [plain_id(name) if scopes.count(scope) > 1 else name for name in speakers]
        person_of_speaker = [numbers.setdefault((scope, name), len(numbers)) for name in names]
        people.append(np.array(person_of_speaker)[speaker_of_row])
    return np.concatenate(people)
