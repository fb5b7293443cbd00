"""The parts that each example may go to, given all corpora, and why a split is impossible."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from eartune.data_io.corpus import PARTS, Indices
from eartune.data_io.errors import SHOWN_PROBLEMS, Problem, raise_problems
from eartune.data_io.splits.draws import Mask
from eartune.data_io.splits.given import SplitRequest
from eartune.data_io.splits.grouping import LINKS, UNLINKED, Grouping, link

_NAMED_COPIES = 5


def find_choices(
    requests: Sequence[SplitRequest], groupings: Sequence[Grouping]
) -> tuple[list[Indices], Mask]:
    """The block of each row of each corpus, and the parts that each block may go to.

    Blocks span the corpora. Given or remembered parts that would leak raise an `InputError`.
    """
    _refuse_leaks(requests, _rows(requests, groupings, with_memory=False), [])
    advice = _advice_on_memory(requests)
    rows = _rows(requests, groupings, with_memory=True)
    if advice:
        _refuse_leaks(requests, rows, advice)

    links = [rows[column].to_numpy() for column in (*LINKS, "member")]
    rows["block"] = link(np.arange(len(rows)), links)
    problems: list[Problem] = [
        (None, f"examples that share speakers or content are in {_sides(requests, chain)}")
        for chain in _in_conflict(rows, "block")
    ]
    _raise(requests, problems, advice)
    blocks = [of_corpus.to_numpy() for _, of_corpus in rows.groupby("corpus")["block"]]
    return blocks, rows.groupby("block")[list(PARTS)].all().to_numpy(copy=True)


def _rows(
    requests: Sequence[SplitRequest], groupings: Sequence[Grouping], *, with_memory: bool
) -> pd.DataFrame:
    """The rows of all corpora, with what ties them to others and a column for each part."""
    tables = []
    for number, (request, grouping) in enumerate(zip(requests, groupings, strict=True)):
        table = grouping.table.sort_index().assign(corpus=number)
        table[list(PARTS)] = request.allowed_parts(with_memory=with_memory)
        # A draw keeps equal keys together to be safe, but they do not prove a leak.
        table.loc[~request.pool, ["member", "key"]] = UNLINKED
        if request.source.speaker_dependent:
            table.loc[~request.pool | request.is_remembered, "person"] = UNLINKED
        tables.append(table.reset_index(names="position"))
    return pd.concat(tables, ignore_index=True)


def _in_conflict(rows: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    """Sets of rows that are equal in this column, and have no part in common."""
    linked = rows[rows[column] != UNLINKED]
    has_a_part = linked.groupby(column)[list(PARTS)].all().any(axis=1)
    values = has_a_part.index[~has_a_part][:SHOWN_PROBLEMS]
    return [linked[linked[column] == value] for value in values]


def _refuse_leaks(
    requests: Sequence[SplitRequest], rows: pd.DataFrame, advice: Sequence[str]
) -> None:
    problems: list[Problem] = []
    for copies in _in_conflict(rows, "example"):
        if pd.isna(_cells(requests, copies.head(1), "seconds")[0]):
            what = "the same example"
        else:
            names = dict.fromkeys(_cells(requests, copies.head(_NAMED_COPIES), "name"))
            what = f"identical audio ({', '.join(names)})"
        problems.append((None, f"{what} is in {_sides(requests, copies)}"))

    people = _in_conflict(rows, "person")
    for person in people:
        unit = requests[person["corpus"].iloc[0]].corpus.unit
        (name,) = _cells(requests, person.head(1), "group")
        problems.append((None, f"{unit} {name} is in {_sides(requests, person)}"))
    # A speaker who is in two parts has been named already, and so have their decisions.
    for unit in [] if people else _in_conflict(rows, "decision"):
        (name,) = _cells(requests, unit.head(1), "decision")
        sides = _sides(requests, unit)
        problems.append((None, f"the clips of one decision ({name}) are in {sides}"))
    advice = list(advice)
    if any(person["corpus"].nunique() > 1 for person in people):
        advice.append(
            "equal ids from one file are one person; if each corpus numbers its own speakers, "
            "set `local_speaker_ids: true` for each"
        )
    if people:
        advice.append(
            "if the split is meant to share them, set `speaker_dependent: true` for the corpus"
        )
    _raise(requests, problems, advice)


def _advice_on_memory(requests: Sequence[SplitRequest]) -> list[str]:
    names = [request.corpus.name for request in requests if request.is_remembered.any()]
    if not names:
        return []
    return [
        f"the parts that earlier studies drew for {', '.join(names)} are kept; remove the copies, "
        "or give a corpus a new name to have it drawn again"
    ]


def _raise(
    requests: Sequence[SplitRequest], problems: Sequence[Problem], advice: Sequence[str]
) -> None:
    if not problems:
        return
    names = ", ".join(request.corpus.name for request in requests)
    subject = requests[0].corpus.source if len(requests) == 1 else f"the split of {names}"
    # The advice must not be among the problems that a long list leaves out.
    shown = problems[: SHOWN_PROBLEMS - len(advice)]
    raise_problems(subject, [*shown, *((None, text) for text in advice)])


def _cells(requests: Sequence[SplitRequest], rows: pd.DataFrame, column: str) -> list[str]:
    return [
        requests[corpus].corpus.examples[column].iloc[position]
        for corpus, position in zip(rows["corpus"], rows["position"], strict=True)
    ]


def _sides(requests: Sequence[SplitRequest], rows: pd.DataFrame) -> str:
    """The first of these rows in each part of each corpus, in words."""
    parts = rows[list(PARTS)].to_numpy().argmax(axis=1)
    firsts = rows.assign(part=parts).drop_duplicates(["corpus", "part"])
    firsts = firsts.sort_values(["part", "corpus"])
    sides = []
    for number, position, part in firsts[["corpus", "position", "part"]].to_numpy().tolist():
        corpus = requests[number].corpus
        (place,) = corpus.take([position]).places()
        owner = f" of {corpus.name}" if len(requests) > 1 else ""
        row = f"row {place}" if isinstance(place, int) else place
        sides.append(f"{PARTS[part]}{owner} ({row})")
    return " and ".join(sides)
