from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import RIVAL, SHAPES, SKILLS, coverage, crossed
from detector_designs import DETECTORS, LABEL_SHAPES, detector_coverage, label_coverage
from rating_designs import RATING_SHAPES, REGRESSORS, rating_coverage
from scipy import stats
from sklearn.metrics import f1_score, recall_score, roc_auc_score

from eartune.cli import views
from eartune.data_io.corpora.sources import CorpusSource
from eartune.models.evaluation import influence
from eartune.models.evaluation.comparison import Comparison
from eartune.models.evaluation.intervals import Design
from eartune.models.evaluation.jackknife import Jackknife
from eartune.models.evaluation.kinds import evaluation_of
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.regression import Regression
from eartune.search.study.corpora import read

TESTED_SKILLS = ["speakers differ", "classes differ", "near perfect, a few bad speakers"]


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_cover_the_true_score(shape):
    for skill in TESTED_SKILLS:
        for metric in "uar", "macro_f1":
            result = coverage(SHAPES[shape], SKILLS[skill], metric)
            assert result.share >= 0.93, (skill, metric)


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_cover_the_true_difference(shape):
    for metric in "uar", "macro_f1":
        result = coverage(SHAPES[shape], SKILLS["speakers differ"], metric, rival=RIVAL)
        assert result.share >= 0.93, metric


@pytest.mark.parametrize("shape", ["crossed, 2 speakers, 7 classes", "crossed, a rare class"])
def test_the_interval_of_accuracy_covers(shape):
    assert coverage(SHAPES[shape], SKILLS["speakers differ"], "accuracy").share >= 0.93


def test_a_small_class_whose_speakers_agree_by_luck_does_not_hide_its_doubt():
    counts = SHAPES["nested, 12 against 3 speakers"]
    assert coverage(counts, SKILLS["all or nothing"], "uar", rival=RIVAL).share >= 0.935


def too_low(shares):
    return {name: share for name, share in shares.items() if share < 0.93}


@pytest.mark.parametrize(
    "shape",
    [
        "crossed, 3 speakers, 2 classes",
        "nested, 10 speakers, 2 classes",
        "one clip from each of 40 speakers",
    ],
)
@pytest.mark.parametrize("model", ["speakers shift the scores", "near perfect"])
def test_the_intervals_of_two_classes_cover(shape, model):
    assert not too_low(detector_coverage(SHAPES[shape], DETECTORS[model], repetitions=1000))


@pytest.mark.parametrize("model", ["some speakers are clearer", "near perfect"])
def test_the_intervals_of_several_labels_cover(model):
    shape = LABEL_SHAPES["8 speakers, 3 labels"]
    assert not too_low(label_coverage(shape, DETECTORS[model], repetitions=1000))


@pytest.mark.parametrize(
    "shape", ["5 speakers", "12 speakers", "one value from each of 40 speakers"]
)
@pytest.mark.parametrize("model", ["a skewed rating", "weak, with a bias for each speaker"])
def test_the_intervals_of_a_regression_cover(shape, model):
    assert not too_low(rating_coverage(RATING_SHAPES[shape], REGRESSORS[model], repetitions=1000))


def test_the_intervals_of_a_regression_are_not_needlessly_wide():
    model = REGRESSORS["speakers differ a little"]
    shares = rating_coverage(RATING_SHAPES["60 speakers"], model, repetitions=1000)
    assert max(shares.values()) < 0.985


@pytest.mark.parametrize("metric", ["ccc", "pearson", "mae", "rmse"])
def test_the_jackknife_gives_the_score_without_each_speaker(metric):
    rng = np.random.default_rng(0)
    speakers = rng.integers(0, 6, 50)
    truth = np.where(rng.random(50) < 0.2, np.nan, rng.normal(1e4, 1, 50))
    predictions = np.nan_to_num(truth, nan=0) + rng.normal(0.3, 1, 50)
    replicates = Jackknife(speakers).replicates(metric, truth, predictions)
    task = Regression(("value",))
    expected = [
        task.score(metric, truth[speakers != left, None], predictions[speakers != left, None])
        for left in range(6)
    ]
    np.testing.assert_allclose(replicates.left_out, expected, rtol=1e-6)


def test_the_influence_on_auc_is_the_slope_of_scikit_learns_weighted_score():
    rng = np.random.default_rng(0)
    is_positive = rng.random(20) < 0.4
    tied_scores = rng.integers(0, 6, 20) + is_positive
    estimate = influence.auc(is_positive, tied_scores)
    area = roc_auc_score(is_positive, tied_scores)
    weighted = [
        roc_auc_score(is_positive, tied_scores, sample_weight=1 + step)
        for step in 1e-6 * np.eye(20)
    ]
    assert estimate.value == pytest.approx(area)
    np.testing.assert_allclose(estimate.influence, np.subtract(weighted, area) / 1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "shape", ["crossed, 10 speakers, 3 classes", "nested, 40 speakers, 2 classes"]
)
def test_intervals_are_not_much_wider_than_the_estimates_vary(shape):
    for rival in None, RIVAL:
        assert coverage(SHAPES[shape], SKILLS["speakers differ"], "uar", rival=rival).width < 1.3


@pytest.mark.parametrize(("metric", "theirs"), [("uar", recall_score), ("macro_f1", f1_score)])
def test_influence_is_the_slope_of_scikit_learns_weighted_score(metric, theirs):
    rng = np.random.default_rng(0)
    truth, guesses = rng.choice([0, 1, 3], 20), rng.integers(0, 4, 20)

    def score(weights):
        return theirs(truth, guesses, labels=[0, 1, 3], average="macro", sample_weight=weights)

    estimate = influence.ESTIMATORS[metric](truth, guesses)
    slopes = [(score(1 + step) - score(None)) / 1e-6 for step in 1e-6 * np.eye(20)]
    assert estimate.value == pytest.approx(score(None))
    np.testing.assert_allclose(estimate.influence, slopes, atol=1e-6)


def test_a_balanced_design_gives_students_interval_over_speakers():
    rng = np.random.default_rng(0)
    speakers, truth = np.divmod(np.repeat(np.arange(16), crossed(8, [500, 500]).ravel()), 2)
    first, second = (rng.random(8000) < rng.uniform(0.6, 0.9, 8)[speakers] for _ in range(2))
    estimates = [influence.uar(truth, np.where(hits, truth, 1 - truth)) for hits in (first, second)]
    by_speaker = first.reshape(8, -1).mean(1), second.reshape(8, -1).mean(1)
    expected = stats.ttest_rel(*by_speaker).confidence_interval()
    interval = Design(truth, speakers).interval(estimates[0] - estimates[1])
    assert interval == pytest.approx(expected, abs=1e-3)


def evaluation(folder: Path, truth, guesses, speakers, metric="uar", **options):
    labels = np.array(["a", "b"])
    rows = {"label": labels[truth], "speaker": speakers, "f": np.arange(len(truth))}
    pd.DataFrame(rows).to_csv(folder / "table.csv", index=False)
    corpus = read("table", CorpusSource(table=folder / "table.csv", feature_columns="f"))
    predictions = np.eye(2, dtype="f4")[guesses]
    return evaluation_of(Classification(("a", "b")), corpus, predictions, metric=metric, **options)


@pytest.mark.parametrize(
    ("speakers", "reason"),
    [
        ([0] * 12, "only one speaker"),
        ([0] * 6 + [1] * 6, "only one speaker in each class"),
        ([0] * 6 + [1, 2] * 3, "only one speaker in 1 of the 2 classes"),
    ],
)
def test_no_interval_comes_with_its_reason(tmp_path, speakers, reason):
    truth = np.arange(12) // 6
    result = evaluation(tmp_path, truth, truth, speakers, remarks=["Two rows are new."])
    assert result.score_ci is None
    notes = result.to_dict()["notes"]
    assert f"with {reason}," in notes[0] and "Two rows are new." in notes
    assert f"none, with {reason})" in list(views.evaluation(result))[1]
    assert reason in Comparison(result, result).verdict


def test_a_perfect_score_of_few_speakers_is_uncertain(tmp_path):
    truth = np.arange(400) // 200
    low, high = evaluation(tmp_path, truth, truth, np.arange(400) // 40).uar_ci
    ten_of_ten = stats.binomtest(10, 10).proportion_ci()
    assert low == pytest.approx(ten_of_ten.low, abs=0.03) and high == 1


def test_a_comparison_judges_by_the_studys_metric(tmp_path):
    place = np.arange(4000) % 100
    truth, speakers = np.where(place < 10, 1, 0), np.arange(4000) // 100
    eager, cautious = np.where(place < 30, 1, 0), np.where(place < 6, 1, 0)
    verdicts = {}
    for metric in "uar", "macro_f1":
        first = evaluation(tmp_path, truth, eager, speakers, metric=metric)
        comparison = Comparison(first, evaluation(tmp_path, truth, cautious, speakers))
        verdicts[metric] = comparison.verdict
    assert verdicts == {
        "uar": "The first model is better.",
        "macro_f1": "The second model is better.",
    }
    f1 = [f1_score(truth, guesses, average="macro") for guesses in (eager, cautious)]
    assert comparison.difference == pytest.approx(f1[0] - f1[1])
    assert "chosen by UAR" in comparison.notes[-1]
