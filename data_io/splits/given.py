"""What a corpus's split must respect: the parts that the user gave, and those drawn earlier."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpus import PARTS, Corpus, Indices
from eartune.data_io.errors import InputError, Problem, raise_problems, suggestion
from eartune.data_io.splits.draws import DEV, TEST, TRAIN, Mask
from eartune.data_io.splits.identity import known_spellings
from eartune.data_io.splits.memory import SplitMemory
from eartune.data_io.tables.spelling import canonical

_NUMBERS = {part: number for number, part in enumerate(PARTS)}
_UNKNOWN = -1


@dataclass(frozen=True)
class SplitRequest:
    """One corpus that is to be split. Its arrays follow the corpus's rows."""

    corpus: Corpus
    source: CorpusSource
    memory: SplitMemory

    @cached_property
    def given(self) -> Indices:
        """Each row's part by the study's lists, or else by the `split` column, or else train."""
        examples = self.corpus.examples
        parts = np.array(examples["split"].map(_NUMBERS).fillna(TRAIN), np.intp)
        listed = _listed_speakers(self.corpus, self.source)
        parts[np.isin(parts, list(listed.values()))] = TRAIN  # A list replaces the column's part.
        from_lists = examples["group"].map(listed).to_numpy(float, na_value=np.nan)
        parts = np.where(np.isnan(from_lists), parts, from_lists).astype(np.intp)
        parts[(examples["split"] == "test").to_numpy() & ~self.corpus.is_labelled] = TEST
        return parts

    @cached_property
    def declares_train(self) -> bool:
        return bool((self.corpus.examples["split"] == "train").any())

    @cached_property
    def drawn_parts(self) -> list[int]:
        """The parts to draw. Dev only serves training, so it may come from a declared train part.

        A test part does not, unless studies of release 0.1.0 were made with such a draw.
        """
        missing = [part for part in (TEST, DEV) if not (self.given == part).any()]
        drawn_earlier = self.memory.scope(missing, self.source) in self.memory.first_release_scopes
        if self.declares_train and not drawn_earlier:
            return [part for part in missing if part != TEST]
        return missing

    @cached_property
    def pool(self) -> Mask:
        """The rows from which parts are drawn."""
        if not self.drawn_parts:
            return np.zeros(len(self.corpus), bool)
        return self.given == TRAIN

    @cached_property
    def remembered(self) -> Indices:
        """The part that an earlier draw gave each row of the pool, or -1."""
        member_of_row, names = self._members
        parts = [_NUMBERS.get(self.memory.parts.get(name, ""), _UNKNOWN) for name in names]
        remembered = np.full(len(self.corpus), _UNKNOWN)
        remembered[self.pool] = np.array(parts, np.intp)[member_of_row]
        return remembered

    @property
    def is_remembered(self) -> Mask:
        return self.remembered != _UNKNOWN

    def allowed_parts(self, *, with_memory: bool) -> Mask:
        """For each row, whether it may go to train, to dev and to test."""
        only = np.eye(len(PARTS), dtype=bool)
        allowed = only[self.given]
        for part in self.drawn_parts:
            allowed[self.pool, part] = True
        if with_memory:
            allowed[self.is_remembered] = only[self.remembered[self.is_remembered]]
        return allowed

    def remember(self, parts: Indices) -> None:
        """Add the speakers and the drawn parts to the memory."""
        member_of_row, names = self._members
        part_of_member = np.empty(len(names), np.intp)
        part_of_member[member_of_row] = parts[self.pool]
        for name, part in zip(names, part_of_member.tolist(), strict=True):
            self.memory.parts[name] = PARTS[part]
        speakers = set(self.corpus.examples["group"].unique()) - {""}
        self.memory.speakers = sorted(speakers.union(self.memory.speakers))

    @cached_property
    def _members(self) -> tuple[Indices, list[str]]:
        """A number for the member of each row of the pool, and the members' names in the memory."""
        column = "key" if self.corpus.unit == "example" else "group"
        member_of_row, members = pd.factorize(self.corpus.examples[column][self.pool], sort=True)
        scope = self.memory.scope(self.drawn_parts, self.source)
        return member_of_row, [scope + member for member in members.tolist()]


def _listed_speakers(corpus: Corpus, source: CorpusSource) -> dict[str, int]:
    """The part of each speaker that the study's `dev` and `test` lists name."""
    if not source.dev and not source.test:
        return {}
    if corpus.unit == "example":
        raise InputError(
            f"`dev` and `test` list speakers, but {corpus.source} has no speaker column; name it "
            "with `columns: {speaker: YOUR_COLUMN}`"
        )
    speakers = {canonical(name): name for name in corpus.examples["group"].unique()}
    problems: list[Problem] = []
    listed: dict[str, int] = {}
    for part, entries in ((DEV, source.dev), (TEST, source.test)):
        names = _separate_names(entries, speakers)
        respelt = known_spellings(names, speakers.values())
        for name in names:
            speaker = speakers.get(canonical(name)) or respelt.get(name)
            if speaker is None:
                hint = suggestion(name, speakers.values())
                problems.append((PARTS[part], f"there is no {corpus.unit} {name}{hint}"))
            elif listed.setdefault(speaker, part) != part:
                problems.append((PARTS[part], f"{corpus.unit} {name} is in both dev and test"))
    raise_problems(f"corpus {corpus.name}", problems)
    return listed


def _separate_names(entries: Sequence[str], speakers: Collection[str]) -> list[str]:
    """`dev: 09, 10` without brackets is one text to YAML, and two speakers to its writer."""
    lists = ([entry] if canonical(entry) in speakers else entry.split(",") for entry in entries)
    return [name.strip() for names in lists for name in names if name.strip()]
