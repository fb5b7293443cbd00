"""Evaluations of made-up predictions, against cases worked out on paper."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from eartune.data_io.corpora.sources import CorpusSource
from eartune.models.evaluation.comparison import Comparison
from eartune.models.evaluation.kinds import evaluation_of, pooled_evaluation
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.regression import Regression
from eartune.search.study.corpora import read

SCORE = Regression(("score",), errors=((-1.0, 1.0),), means=(0.0,))


def corpus_of(folder, labels, speakers, kind="classification", **columns):
    rows = {"label": labels, "speaker": speakers, "f": np.arange(len(labels)), **columns}
    pd.DataFrame(rows).to_csv(folder / "table.csv", index=False)
    return read("table", CorpusSource(table=folder / "table.csv", feature_columns="f"), kind=kind)


def column(values):
    return np.array(values, np.float32)[:, np.newaxis]


def test_each_fold_keeps_its_own_threshold(tmp_path):
    corpus = corpus_of(tmp_path, ["no", "yes"] * 4, np.arange(8))
    yes = column([0.3, 0.4, 0.1, 0.2, 0.6, 0.9, 0.8, 0.7])
    predictions = np.hstack([1 - yes, yes])
    parts = [
        evaluation_of(
            Classification(("no", "yes"), threshold=threshold),
            corpus.take(rows),
            predictions[rows],
            metric="uar",
        )
        for threshold, rows in [(0.15, np.arange(4)), (0.65, np.arange(4, 8))]
    ]
    whole = pooled_evaluation(corpus, parts)
    assert (whole.sensitivity, whole.specificity) == (1, 0.5)
    assert whole.threshold is None and whole.eer == 0.5
    shuffled = whole.take(np.array([4, 0, 6, 2]))
    assert shuffled.prediction_table()["label"].tolist() == ["no", "yes", "yes", "no"]
    assert shuffled.guesses.tolist() == [0, 1, 1, 0]


def test_the_model_with_the_smaller_error_is_the_better_one(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=200).round(3)
    corpus = corpus_of(tmp_path, truth, np.arange(200) // 10, "regression")
    good, bad = (column(truth + rng.normal(0, spread, 200)) for spread in (0.3, 1))
    for metric in "mae", "ccc":
        results = [evaluation_of(SCORE, corpus, values, metric=metric) for values in (good, bad)]
        assert Comparison(*results).verdict == "The first model is better."
        assert Comparison(*reversed(results)).verdict == "The second model is better."
    assert Comparison(*results).to_dict()["mcnemar_p"] is None


@pytest.mark.parametrize(
    ("speakers", "values", "reason"),
    [(4, np.arange(12), "fewer than 5 speakers"), (6, np.ones(12), "values that hardly vary")],
)
def test_a_regression_without_an_interval_says_why(tmp_path, speakers, values, reason):
    corpus = corpus_of(tmp_path, np.arange(12) % 5, np.arange(12) % speakers, "regression")
    result = evaluation_of(SCORE, corpus, column(values), metric="pearson")
    figures = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert figures["pearson_ci"] is None and reason in figures["notes"][0]
    assert reason in Comparison(result, result).verdict


def test_the_model_takes_each_raters_place_against_the_others(tmp_path):
    rng = np.random.default_rng(0)
    ratings = rng.normal(size=(30, 1)) + rng.normal(0, 0.5, (30, 3))
    values = ratings.mean(1) + rng.normal(0, 0.5, 30)
    long = pd.DataFrame(ratings).melt(var_name="rater", ignore_index=False)
    long = long.reset_index(names="example").assign(target="label")
    corpus = corpus_of(tmp_path, ratings.mean(1), np.arange(30), "regression")
    task = replace(SCORE, names=("label",))
    result = evaluation_of(task, replace(corpus, ratings=long), column(values), metric="ccc")
    rests = [np.delete(ratings, rater, axis=1).mean(1) for rater in range(3)]
    of_raters = [np.corrcoef(rest, ratings[:, rater])[0, 1] for rater, rest in enumerate(rests)]
    row = result.raters.set_index("metric").loc["pearson"]
    assert (row["one_rater"], row["lowest"]) == pytest.approx((np.mean(of_raters), min(of_raters)))
    assert row["model"] == pytest.approx(np.mean([np.corrcoef(x, values)[0, 1] for x in rests]))


def test_raters_of_classes_are_scored_against_the_others_majority(tmp_path):
    labels = np.array(["a", "b"] * 10)
    votes = np.tile(labels[:, np.newaxis], 4)
    votes[:4, 0] = labels[1:5]
    long = pd.DataFrame(votes).melt(var_name="rater", ignore_index=False)
    long = long.reset_index(names="example").assign(target="label")
    corpus = replace(corpus_of(tmp_path, labels, np.arange(20)), ratings=long)
    always_a = np.tile(np.float32([0.9, 0.1]), (20, 1))
    result = evaluation_of(Classification(("a", "b")), corpus, always_a, metric="uar")
    (row,) = result.to_dict()["raters"]
    assert (row["raters"], row["lowest"], row["one_rater"], row["model"]) == (4, 0.8, 0.95, 0.5)


def test_unlabelled_rows_are_left_out_and_a_notebook_gets_text_as_text(tmp_path):
    labels = ["<b>", "c", "<b>", "c", "?", ""]
    corpus = corpus_of(tmp_path, labels, np.arange(6), split=["train"] * 2 + ["test"] * 4)
    predictions = np.eye(2, dtype="f4")[[0, 1, 0, 0, 1, 1]]
    result = evaluation_of(Classification(("<b>", "c")), corpus, predictions, metric="uar")
    assert (result.n, result.uar) == (4, 0.75)
    assert "2 examples have no label, and are left out." in result.notes
    assert result.to_frame().set_index("metric")["score"]["sensitivity"] == 0.5
    for shown in result, Comparison(result, result):
        assert "&lt;b&gt; has only 2" in shown._repr_html_() and "<table" in shown._repr_html_()
