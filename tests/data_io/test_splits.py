from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpus import PARTS, Corpus
from eartune.data_io.errors import InputError
from eartune.data_io.splits import folds as folding
from eartune.data_io.splits.grouping import group_corpora
from eartune.data_io.splits.memory import SplitMemory
from eartune.data_io.splits.parts import split_corpora


def corpus_of(groups, labels, keys=None, split=""):
    count = len(labels)
    examples = pd.DataFrame(
        {
            "row": np.arange(count) + 2,
            "name": [f"{row}.wav" for row in range(count)],
            "label": list(labels),
            "group": list(groups) or "",
            "split": split,
            "key": list(keys or map(str, range(count))),
            "seconds": 1.0,
            "level": -20.0,
        }
    )
    nothing = pd.DataFrame(index=examples.index)
    return Corpus(
        "c", Path("m.csv"), "speaker" if groups else "example", examples, nothing, nothing
    )


def crossed(speakers, labels="aabb"):
    return corpus_of([f"{s:02}" for s in range(speakers) for _ in labels], labels * speakers)


def split(corpus, stored=None, **options):
    """The split, and the remembered parts to pass as `stored` next time."""
    memory = SplitMemory(dict(stored or {}))
    source = CorpusSource(manifest="m.csv", **options)
    (parts,) = split_corpora([corpus], [source], [memory])
    return parts, memory.parts


def grouping_of(corpus, rows):
    return group_corpora([corpus], [corpus.examples["label"]])[0].take(rows)


def grouped_folds(corpus, rows, count):
    return folding.grouped_folds([grouping_of(corpus, rows)], count)[0]


def hold_out(corpus, rows):
    return folding.hold_out([grouping_of(corpus, rows)])[0]


def sides(corpus, parts, column):
    parts = parts if isinstance(parts, tuple) else [getattr(parts, part) for part in PARTS]
    return [corpus.examples[column].iloc[rows].tolist() for rows in parts]


def disjoint(lists):
    return sum(len(set(items)) for items in lists) == len(set().union(*lists))


@st.composite
def corpora(draw):
    """Uneven speakers, most of whom lack a class, with up to two duplicates."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    speakers = draw(st.integers(7, 20))
    groups = [f"s{s}" for s in range(speakers) for _ in range(random.integers(2, 6))]
    keys = list(map(str, range(len(groups))))
    for _ in range(draw(st.integers(0, 2))):
        keys[random.integers(len(keys))] = keys[random.integers(len(keys))]
    labels = random.choice(list("abcd"), len(groups), p=[0.5, 0.3, 0.15, 0.05]).tolist()
    return corpus_of(groups if draw(st.booleans()) else [], labels, keys)


@given(corpora(), st.randoms(use_true_random=False))
def test_a_drawn_split_leaks_nothing_and_ignores_row_order(corpus, random):
    parts, stored = split(corpus)
    assert sorted(np.r_[parts.train, parts.dev, parts.test]) == list(range(len(corpus)))
    assert disjoint(sides(corpus, parts, "key"))
    assert parts.speaker_dependent or disjoint(sides(corpus, parts, "group"))
    assert sorted(set(sides(corpus, parts, "label")[0])) == corpus.classes
    shuffled = corpus.take(random.sample(range(len(corpus)), len(corpus)))
    for column in ("key", "label"):
        assert sides(shuffled, split(shuffled)[0], column) == sides(corpus, parts, column)
    assert sides(corpus, split(corpus, stored)[0], "key") == sides(corpus, parts, "key")


@given(corpora(), st.integers(2, 5), st.randoms(use_true_random=False))
def test_folds_hold_each_example_out_once_and_leak_nothing(corpus, count, random):
    rows = np.arange(len(corpus))
    folds = grouped_folds(corpus, rows, count)
    assert sorted(np.concatenate([held for _, held in folds])) == list(rows)
    shuffled = corpus.take(random.sample(range(len(corpus)), len(corpus)))
    for fold, again in zip(
        [*folds, hold_out(corpus, rows)],
        [*grouped_folds(shuffled, rows, count), hold_out(shuffled, rows)],
        strict=True,
    ):
        assert len(fold[1]) > 0 and len(fold[0]) + len(fold[1]) == len(rows)
        assert disjoint(sides(corpus, fold, "key"))
        assert corpus.unit == "example" or disjoint(sides(corpus, fold, "group"))
        assert sides(shuffled, again, "key") == sides(corpus, fold, "key")


@pytest.mark.parametrize("speakers", [True, False])
def test_parts_and_folds_have_each_class_in_proportion(speakers):
    labels = "a" * 80 + "b" * 20
    corpus = corpus_of([f"s{row // 2}" for row in range(100)] if speakers else [], labels)
    folds = tuple(held for _, held in grouped_folds(corpus, np.arange(100), 5))
    for held in [*sides(corpus, split(corpus)[0], "label")[1:], *sides(corpus, folds, "label")]:
        assert (held.count("a"), held.count("b")) == (16, 4)


def test_a_class_of_three_speakers_reaches_every_part():
    corpus = corpus_of([f"s{row // 2}" for row in range(60)], "ab" * 27 + "ac" * 3)
    assert all("c" in labels for labels in sides(corpus, split(corpus)[0], "label"))


def test_known_speakers_keep_their_part_as_the_corpus_grows():
    _, before = split(crossed(10))
    _, beside_a_list = split(crossed(10), before, test=["00", "01", "02"])
    parts, after = split(crossed(20), beside_a_list)
    assert before.items() <= after.items()
    assert [len(set(part)) for part in sides(crossed(20), parts, "group")] == [12, 4, 4]


def test_new_audio_that_ties_two_stored_parts_is_named():
    corpus = crossed(5)
    parts, stored = split(corpus)
    corpus.examples.loc[parts.test[0], "key"] = corpus.examples["key"][parts.train[0]]
    with pytest.raises(InputError, match=r"identical audio .* train \(row \d+\) and test"):
        split(corpus, stored)


def test_the_labels_of_a_given_test_part_do_not_touch_the_dev_draw():
    corpus = crossed(10, "aabc")
    parts, _ = split(corpus, test=["03", "04"])
    examples = corpus.examples.copy()
    examples.loc[parts.test, "label"] = "c"
    again, _ = split(replace(corpus, examples=examples), test="03, 04")
    assert not parts.dev_given
    assert (list(again.dev), list(again.test)) == (list(parts.dev), list(parts.test))


def test_a_list_beats_the_column_but_spares_its_other_part():
    corpus = crossed(5, "ab")
    corpus.examples["split"] = np.repeat(["train", "train", "train", "dev", "test"], 2)
    parts, _ = split(corpus, dev="00")
    assert parts.dev_given
    assert list(map(set, sides(corpus, parts, "group"))) == [{"01", "02", "03"}, {"00"}, {"04"}]


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        (crossed(5), {"test": "03x"}, r"no speaker 03x \(did you mean 03"),
        (crossed(5), {"test": "03", "dev": "03"}, "03 is in both"),
        (crossed(2), {}, "2 speakers are too few"),
        (corpus_of("xyz", "aab"), {"dev": "y", "test": "z"}, "train  has no example of b"),
        (corpus_of("xyz", "aaa", "kjk"), {"dev": "y", "test": "z"}, r"audio \(0.wav, 2.wav\)"),
        (corpus_of([], "aabb"), {"test": "x"}, "no speaker column"),
    ],
)
def test_an_impossible_split_is_explained(corpus, options, message):
    with pytest.raises(InputError, match=message):
        split(corpus, **options)


def test_a_split_that_shares_speakers_must_be_declared():
    corpus = corpus_of("xyx", "aaa", split=list(PARTS))
    with pytest.raises(InputError, match=r"speaker x is in train \(row 2\) and test \(row 4\)"):
        split(corpus)
    assert split(corpus, speaker_dependent=True)[0].speaker_dependent


def test_more_folds_than_speakers_is_explained():
    with pytest.raises(InputError, match=r"5 folds need 5 speakers.* has 4"):
        grouped_folds(crossed(4), np.arange(16), 5)
