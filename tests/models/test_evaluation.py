import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from eartune.models import scores
from eartune.models.evaluation import intervals
from eartune.models.tasks.classification import Classification, softmax


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40))
def test_scores_agree_with_scikit_learn_over_the_classes_present(pairs):
    truth, guess = np.array(pairs).T
    options = {"labels": np.unique(truth), "average": "macro", "zero_division": 0}
    counts = scores.confusion(truth, guess, 4)
    assert scores.uar(counts) == pytest.approx(metrics.recall_score(truth, guess, **options))
    assert scores.macro_f1(counts) == pytest.approx(metrics.f1_score(truth, guess, **options))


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
    task = Classification(("a", "b", "c"))
    temperature = task.fit_calibration(overconfident, truth)
    assert temperature == pytest.approx(3, rel=0.1)
    assert (task.calibrate(overconfident, temperature).argmax(1) == logits.argmax(1)).all()


def test_a_faultless_dev_part_does_not_ask_for_certainty():
    truth = np.arange(10) % 2
    probabilities = softmax(np.eye(2)[truth])
    task = Classification(("a", "b"))
    assert task.calibrate(probabilities, task.fit_calibration(probabilities, truth)).max() < 0.95
