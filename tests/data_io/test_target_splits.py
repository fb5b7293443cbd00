"""Parts, folds and findings for every kind of target, on synthetic tables of features."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr, ttest_ind
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from eartune.data_io.checks.description import describe
from eartune.data_io.checks.findings import check_corpora
from eartune.data_io.checks.shortcuts import try_shortcuts
from eartune.data_io.corpora.sources import CorpusSource, load_corpus
from eartune.data_io.errors import InputError
from eartune.data_io.splits.folds import given_fold_count, grouped_folds, most_folds
from eartune.data_io.splits.memory import SplitMemory
from eartune.data_io.splits.parts import split_corpora

SPEAKERS = np.repeat(np.arange(60), 3)


@pytest.fixture
def split(tmp_path):
    """The corpus of these columns, and its split."""

    def split(columns, kind="classification", decide_by=None, **keys):
        rows = pd.DataFrame(columns)
        rows["f"] = np.arange(len(rows)) + 0.5
        source = CorpusSource(table=rows, feature_columns="f", **keys)
        corpus = load_corpus("c", source, tmp_path, kind=kind, decide_by=decide_by)
        return corpus, split_corpora([corpus], [source], [SplitMemory()])[0]

    return split


def findings(corpus, parts):
    return dict(check_corpora([corpus], [parts], 1)["c"])


def held_out(parts, count, seed=0):
    (folds,) = grouped_folds([parts.grouping.take(parts.train_and_dev)], count, seed)
    return [held.tolist() for _, held in folds]


def test_parts_and_folds_are_balanced_by_a_number(split):
    random = np.random.default_rng(0)
    values = random.permutation(100).repeat(2)
    _, parts = split({"label": values, "speaker": np.arange(100).repeat(2)}, "regression")
    # A mean of 20 speakers that are drawn blindly has a standard error of 5.8.
    for rows in (parts.train, parts.dev, parts.test, *held_out(parts, 4)):
        assert values[rows].mean() == pytest.approx(49.5, abs=2.5)


def test_test_labels_have_no_say_in_dev_or_the_folds(split):
    values = np.random.default_rng(0).normal(size=180)
    columns = {"speaker": SPEAKERS, "split": np.where(SPEAKERS < 20, "test", "train")}
    _, first = split(columns | {"label": values}, "regression")
    _, second = split(columns | {"label": np.where(SPEAKERS < 20, 99, values)}, "regression")
    assert first.dev.tolist() == second.dev.tolist()
    assert held_out(first, 4) == held_out(second, 4) != held_out(second, 4, seed=1)


def test_a_rare_label_reaches_every_part(split):
    labels = np.where(np.isin(SPEAKERS, [3, 4, 50]), "common;rare", np.tile(["common", "", ""], 60))
    corpus, parts = split({"label": labels, "speaker": SPEAKERS}, "multilabel")
    counts = describe(corpus, parts).counts["rare"]
    assert [sum(by_speaker.values()) for by_speaker in counts.values()] == [3, 3, 3]
    assert "under 5 examples of rare (3)" in findings(corpus, parts)["few-examples"]


@pytest.mark.parametrize("speakers", [{}, {"speaker": np.arange(180)}])
def test_a_decision_straddles_neither_parts_nor_folds(split, speakers):
    columns = {"label": SPEAKERS % 2, "call": SPEAKERS} | speakers
    _, parts = split(columns, decide_by="call")
    for sides in ([parts.train, parts.dev, parts.test], [*held_out(parts, 5), parts.test]):
        assert sum(len(set(SPEAKERS[rows])) for rows in sides) == 60
    with pytest.raises(InputError, match=r"decision \(0\) are in train \(row 2\) and test \(row 1"):
        split(columns | {"split": ["test"] + ["train"] * 179}, decide_by="call")


def test_unlabelled_rows_are_only_ever_in_test(split):
    is_hidden = SPEAKERS >= 50
    columns = {
        "label": np.where(is_hidden, "?", SPEAKERS % 2),
        "speaker": SPEAKERS % 50,
        "split": np.where(is_hidden, "test", "train"),
    }
    corpus, parts = split(columns, test=["20", "21"])
    assert (len(parts.test), sorted(set(SPEAKERS[parts.labelled_test]))) == (36, [20, 21])
    assert not parts.speaker_dependent
    assert "30 of the 36 test rows" in findings(corpus, parts)["unlabelled-test"]


def test_given_folds_are_kept_whole_and_in_order(split):
    folds = np.arange(180) // 15 + 1
    _, parts = split({"label": np.arange(180) % 2, "fold": folds})
    (given,) = grouped_folds([parts.grouping], given_fold_count([parts.grouping]))
    assert [set(folds[held]) for _, held in given] == [{number} for number in range(1, 13)]
    for sides in ([parts.train, parts.dev, parts.test], [*held_out(parts, 5), parts.test]):
        assert sum(len(set(folds[rows])) for rows in sides) == 12
    assert (most_folds([parts.grouping], 20), set(folds[parts.test])) == (12, {11, 12})


def test_given_folds_that_cut_through_speakers_are_not_used(split):
    columns = {"label": np.arange(180) % 2, "fold": np.arange(180) % 3, "speaker": SPEAKERS}
    corpus, parts = split(columns)
    assert given_fold_count([parts.grouping]) == 0
    assert "speakers are in several" in findings(corpus, parts)["unused-folds"]


def test_columns_that_give_a_diagnosis_away_are_found(split):
    random = np.random.default_rng(0)
    is_ill = np.arange(60) % 2
    people = {
        "label": is_ill,
        "age": (50 + 14 * is_ill + random.normal(0, 5, 60)).round(1),
        "site": np.where(is_ill, random.choice(["ward", "clinic"], 60), "home"),
        "sex": random.choice(["f", "m"], 60),
    }
    columns = {name: values[SPEAKERS] for name, values in people.items()} | {"speaker": SPEAKERS}
    found = findings(*split(columns))
    assert "site (UAR 1.000) and age (UAR 0.9" in found["confound"]
    assert "sex" not in found["confound"]
    assert "decide_by: speaker" in found["decide-by"]
    assert list(findings(*split(columns, decide_by="speaker"))) == ["confound"]


def test_groups_that_differ_in_age_only_among_men_are_reported(split):
    is_ill = np.arange(60) % 2
    is_male = np.arange(60) < 20
    ages = 40 + np.arange(60) // 2 % 10 * 2 + np.where(is_male, 8 * is_ill, -2 * is_ill)
    people = {"label": is_ill, "age": ages, "sex": np.where(is_male, "M", "F")}
    columns = {name: values[SPEAKERS] for name, values in people.items()} | {"speaker": SPEAKERS}
    p_value = ttest_ind(ages[:20:2], ages[1:20:2]).pvalue
    expected = f"differ in age among sex M (0 49, 1 57, p = {p_value:.2g});"
    assert expected in findings(*split(columns))["unmatched-groups"]


def test_a_columns_correlation_is_that_of_scikit_learns_line(split):
    random = np.random.default_rng(0)
    ages = random.normal(size=60)
    values = (ages + random.normal(size=60)).astype(np.float32)
    speakers = np.arange(60) // 6
    corpus, parts = split({"label": values, "age": ages, "speaker": speakers}, "regression")
    predicted = cross_val_predict(
        LinearRegression(), ages[:, None], values, groups=speakers, cv=LeaveOneGroupOut()
    )
    (age,) = try_shortcuts(corpus, parts.grouping)
    assert (age.score, age.is_telling) == (pytest.approx(pearsonr(predicted, values)[0]), True)
    summary = json.loads(json.dumps(asdict(describe(corpus, parts))))["targets"]["label"]["dev"]
    assert summary["mean"] == pytest.approx(values[parts.dev].mean(), abs=1e-5)
