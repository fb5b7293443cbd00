"""Train, dev and test parts, and folds, that keep speakers and identical audio on one side."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eartune.data_io.corpora.labels import canonical
from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpus import PARTS, Corpus, Indices
from eartune.data_io.errors import SHOWN_PROBLEMS, InputError, Problem, raise_problems, suggestion
from eartune.data_io.splits.draws import Blocks, deal, draw, find_blocks

HELD_OUT_SHARE = 0.2
_TRAIN, _DEV, _TEST = range(3)
_NUMBERS = {part: number for number, part in enumerate(PARTS)}


@dataclass(frozen=True)
class Split:
    """Each part's rows of a surveyed corpus, in the order of their keys."""

    train: Indices
    dev: Indices
    test: Indices
    speaker_dependent: bool
    """Speakers are unknown, or some are in several parts."""
    dev_given: bool
    """The user named the dev part."""


def split_corpus(
    corpus: Corpus, source: CorpusSource, stored: Mapping[str, str] | None = None
) -> tuple[Split, dict[str, str]]:
    """The split, and the drawn assignment to pass as `stored` next time.

    The study's lists come first, then the `split` column; a part that neither gives is drawn.
    """
    examples = corpus.examples
    parts = _given_parts(corpus, source)
    drawn = [part for part in (_TEST, _DEV) if not (parts == part).any()]
    shared = _spanning(examples["group"], parts) if corpus.unit != "example" else []
    problems = _audio_on_two_sides(corpus, parts)
    if not source.speaker_dependent and shared:
        problems += [
            (None, f"{corpus.unit} {name} is in {_sides(corpus, parts, examples['group'] == name)}")
            for name in shared[:SHOWN_PROBLEMS]
        ]
        advice = "if the split is meant to share them, set `speaker_dependent: true` for the corpus"
        problems[-1] = (None, f"{problems[-1][1]}; {advice}")
    raise_problems(corpus.source, problems)

    assignment = dict(stored or {})
    if drawn:
        # A draw beside a given part is remembered apart from the corpus's other draws.
        given = ascii((drawn, sorted(source.dev), sorted(source.test))).encode()
        scope = "" if len(drawn) == 2 else f"{hashlib.sha256(given).hexdigest()[:8]}/"
        pool = np.flatnonzero(parts == _TRAIN)
        parts[pool] = _draw_parts(corpus, pool, drawn, assignment, scope)
    _check_parts(corpus, parts, remembered=bool(stored and drawn))

    order = _by_key(corpus, np.arange(len(corpus)))
    train, dev, test = (order[parts[order] == part] for part in (_TRAIN, _DEV, _TEST))
    dependent = corpus.unit == "example" or bool(shared)
    return Split(train, dev, test, dependent, dev_given=_DEV not in drawn), assignment


def grouped_folds(corpus: Corpus, rows: Indices, count: int) -> list[tuple[Indices, Indices]]:
    """The rows to fit and the rows held out in each of `count` folds of these rows."""
    rows = _by_key(corpus, rows)
    blocks = _blocks(corpus, rows)
    if count < 2:
        raise InputError(f"cross-validation needs at least 2 folds; got {count}")
    if count > len(blocks):
        raise InputError(
            f"{count} folds need {count} {corpus.unit}s, since each is held out whole, but "
            f"{corpus.name} has {len(blocks)} here{_joined_note(corpus, rows, blocks)}; "
            "ask for fewer folds"
        )
    folds = deal(blocks, count)[blocks.of_row]
    return [(rows[folds != number], rows[folds == number]) for number in range(count)]


def most_folds(corpus: Corpus, rows: Indices) -> int:
    """How many folds these rows allow."""
    return len(_blocks(corpus, _by_key(corpus, rows)))


def hold_out(
    corpus: Corpus, rows: Indices, share: float = HELD_OUT_SHARE
) -> tuple[Indices, Indices]:
    """Rows to fit, which have every class, and those of about this share of the speakers."""
    rows = _by_key(corpus, rows)
    blocks = _blocks(corpus, rows)
    held = draw(blocks, np.full(len(blocks), -1), {_DEV: share})[blocks.of_row] == _DEV
    if not held.any():
        raise InputError(
            f"none of these {len(blocks)} {corpus.unit}s of {corpus.name} can be held out and "
            f"leave every class to train on{_joined_note(corpus, rows, blocks)}"
        )
    return rows[~held], rows[held]


def _by_key(corpus: Corpus, rows: Indices) -> Indices:
    columns = ["key", "group", "label"]
    return corpus.examples[columns].iloc[rows].sort_values(columns).index.to_numpy(np.intp)


def _members(corpus: Corpus) -> pd.Series:
    return corpus.examples["key" if corpus.unit == "example" else "group"]


def _blocks(corpus: Corpus, rows: Indices) -> Blocks:
    keys, labels = (corpus.examples[column].iloc[rows] for column in ("key", "label"))
    return find_blocks(_members(corpus).iloc[rows], keys, labels)


def _joined_note(corpus: Corpus, rows: Indices, blocks: Blocks) -> str:
    joined = _members(corpus).iloc[rows].nunique() > len(blocks)
    return " (those that share identical audio count as one)" if joined else ""


def _given_parts(corpus: Corpus, source: CorpusSource) -> Indices:
    """Each row's part as the user gave it; train where they gave none."""
    examples = corpus.examples
    parts = np.array(examples["split"].map(_NUMBERS).fillna(_TRAIN), np.intp)
    lists = {part: names for part, names in ((_DEV, source.dev), (_TEST, source.test)) if names}
    if lists and corpus.unit == "example":
        raise InputError(
            f"`dev` and `test` list speakers, but {corpus.source} has no speaker column; name it "
            "with `columns: {speaker: YOUR_COLUMN}`"
        )
    parts[np.isin(parts, list(lists))] = _TRAIN
    known = {canonical(name): name for name in examples["group"].unique()}
    problems: list[Problem] = []
    listed: dict[str, int] = {}
    for part, entries in lists.items():
        for name in _names(entries, known):
            if canonical(name) not in known:
                alike = [own for own in known.values() if own.lstrip("0") == name.lstrip("0")]
                hint = f" (did you mean {alike[0]}?)" if alike else suggestion(name, known.values())
                problems.append((PARTS[part], f"there is no {corpus.unit} {name}{hint}"))
            elif listed.setdefault(known[canonical(name)], part) != part:
                problems.append((PARTS[part], f"{corpus.unit} {name} is in both dev and test"))
    raise_problems(f"corpus {corpus.name}", problems)
    from_lists = examples["group"].map(listed).to_numpy(float, na_value=np.nan)
    return np.where(np.isnan(from_lists), parts, from_lists).astype(np.intp)


def _names(entries: Sequence[str], known: Mapping[str, str]) -> list[str]:
    """`dev: 09, 10` without brackets is one text to YAML, and two speakers to its writer."""
    lists = ([entry] if canonical(entry) in known else entry.split(",") for entry in entries)
    return [name.strip() for names in lists for name in names if name.strip()]


def _spanning(names: pd.Series, parts: Indices) -> list[str]:
    """The names that occur in more than one part."""
    pairs = pd.DataFrame({"name": names, "part": parts}).drop_duplicates()["name"]
    return sorted(pairs[pairs.duplicated()].unique())


def _sides(corpus: Corpus, parts: Indices, among: pd.Series) -> str:
    rows = corpus.examples["row"][among].groupby(parts[among.to_numpy()]).min()
    return " and ".join(f"{PARTS[part]} (row {row})" for part, row in rows.items())


def _audio_on_two_sides(corpus: Corpus, parts: Indices) -> list[Problem]:
    examples = corpus.examples
    audio = examples["seconds"].notna().to_numpy()
    problems: list[Problem] = []
    for key in _spanning(examples["key"][audio], parts[audio])[:SHOWN_PROBLEMS]:
        copies = examples["key"] == key
        names = ", ".join(examples["name"][copies].unique()[:5])
        problems.append((None, f"identical audio ({names}) is in {_sides(corpus, parts, copies)}"))
    return problems


def _draw_parts(
    corpus: Corpus, pool: Indices, drawn: list[int], assignment: dict[str, str], scope: str
) -> Indices:
    """The part of each row in the pool. Members new to `assignment` are added to it."""
    if not len(pool):
        return pool
    blocks = _blocks(corpus, pool)
    member, members = pd.factorize(_members(corpus).iloc[pool], sort=True)
    names = [scope + name for name in members.tolist()]
    earlier = np.array([_NUMBERS.get(assignment.get(name, ""), -1) for name in names])[member]
    fixed = np.full(len(blocks), -1)
    np.maximum.at(fixed, blocks.of_row, earlier)
    if ((earlier >= 0) & (earlier != fixed[blocks.of_row])).any():
        parts = np.zeros(len(corpus), np.intp)
        parts[pool] = np.where(earlier >= 0, earlier, fixed[blocks.of_row])
        text = f"remove the copies: these {corpus.unit}s keep the parts that earlier studies drew"
        raise_problems(corpus.source, [*_audio_on_two_sides(corpus, parts), (None, text)])

    # A fifth of the whole corpus, but never more than a third of what the user left to train on.
    share = min(HELD_OUT_SHARE * _members(corpus).nunique() / len(members), 1 / 3)
    parts = draw(blocks, fixed, dict.fromkeys(drawn, share))[blocks.of_row]
    of_member = np.empty(len(names), np.intp)
    of_member[member] = parts
    assignment.update(zip(names, (PARTS[part] for part in of_member.tolist()), strict=True))
    return parts


def _check_parts(corpus: Corpus, parts: Indices, *, remembered: bool) -> None:
    labels, unit = corpus.examples["label"], corpus.unit
    problems: list[Problem] = [
        (
            name,
            f"would be empty: {_members(corpus).nunique()} {unit}s are too few for three parts "
            "that share none, with every class in train; add more, or give a `split` column",
        )
        for part, name in enumerate(PARTS)
        if not (parts == part).any()
    ]
    if (parts == _TRAIN).any():
        problems += [
            ("train", f"has no example of {label}; change the split or leave the class out")
            for label in sorted(set(labels.unique()) - set(labels[parts == _TRAIN].unique()))
        ]
    if problems and remembered:
        text = f"{unit}s keep the parts that earlier studies drew; rename the corpus to draw again"
        problems.append((None, text))
    raise_problems(f"the split of {corpus.name}", problems)
