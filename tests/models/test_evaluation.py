import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics

from eartune.models.calibration import apply_temperature, fit_temperature
from eartune.models.evaluation import intervals, scores
from eartune.models.tasks.classification import softmax


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40))
def test_scores_agree_with_scikit_learn_over_the_classes_present(pairs):
    truth, guess = np.array(pairs).T
    options = {"labels": np.unique(truth), "average": "macro", "zero_division": 0}
    counts = scores.confusion(truth, guess, 4)
    assert scores.uar(counts) == pytest.approx(metrics.recall_score(truth, guess, **options))
    assert scores.macro_f1(counts) == pytest.approx(metrics.f1_score(truth, guess, **options))


@pytest.mark.parametrize(("speakers", "spread"), [(3, 1.0), (10, 1.0), (10, 0.0)])
def test_the_interval_covers_the_true_uar_where_one_over_clips_does_not(speakers, spread):
    rng = np.random.default_rng(0)
    groups, truth = np.repeat(np.arange(speakers), 60), np.tile([0, 0, 0, 1, 1, 2], 10 * speakers)
    skill = np.array([1.5, 0.5, 0.0])
    true_uar = special.expit(skill + rng.normal(0, spread, (200_000, 1))).mean()
    covered = []
    for _ in range(600):
        chance = special.expit(skill[truth] + rng.normal(0, spread, speakers)[groups])
        hits = rng.random(len(truth)) < chance
        by_speaker, by_clip = (intervals.uar_interval(truth, hits, own) for own in (groups, None))
        assert by_speaker[0] <= by_clip[0] < by_clip[1] <= by_speaker[1]
        covered.append([low <= true_uar <= high for low, high in (by_speaker, by_clip)])
    speaker_coverage, clip_coverage = np.mean(covered, 0)
    assert 0.92 < speaker_coverage < 0.99
    assert clip_coverage < 0.75 if spread else clip_coverage > 0.92


def test_one_speaker_has_no_interval_and_a_perfect_score_is_still_uncertain():
    truth, hits = np.arange(20) % 2, np.ones(20, bool)
    assert intervals.uar_interval(truth, hits, np.zeros(20, int)) is None
    low, high = intervals.uar_interval(truth, hits, np.arange(20) // 5)
    assert (0.75 < low < 0.9, high) == (True, 1)


def test_equal_models_are_seldom_told_apart():
    rng, truth, groups = np.random.default_rng(0), np.arange(300) % 2, np.arange(300) // 50
    told = 0
    for _ in range(400):
        hits = [rng.random(300) < special.expit(rng.normal(1, 0.7, 6))[groups] for _ in range(2)]
        told += np.prod(intervals.difference_interval(truth, *hits, groups)) > 0
    assert 0.01 < told / 400 < 0.08


@pytest.mark.parametrize(("wins", "losses"), [(0, 5), (12, 3), (7, 7), (140, 171)])
def test_mcnemar_agrees_with_the_binomial_test(wins, losses):
    first = np.repeat([True, False, True, False], [wins, losses, 20, 4])
    second = np.repeat([False, True, True, False], [wins, losses, 20, 4])
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert intervals.mcnemar_p(first, second) == pytest.approx(expected)
    assert intervals.mcnemar_p(first, first) == 1


def test_calibration_undoes_overconfidence_and_changes_no_label():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4000, 3))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    overconfident = softmax(3 * logits)
    temperature = fit_temperature(overconfident, truth)
    assert temperature == pytest.approx(3, rel=0.1)
    assert (apply_temperature(overconfident, temperature).argmax(1) == logits.argmax(1)).all()


def test_a_faultless_dev_part_does_not_ask_for_certainty():
    truth = np.arange(10) % 2
    probabilities = softmax(np.eye(2)[truth])
    assert apply_temperature(probabilities, fit_temperature(probabilities, truth)).max() < 0.95
