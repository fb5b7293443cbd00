import numpy as np
import pytest
from scipy import stats

from eartune.features.inputs import Matrix
from eartune.models.family import TrainingData
from eartune.models.mixup import epoch_of_steps, mix
from eartune.models.networks.batches import epoch_of_batches
from eartune.models.tasks.classification import Classification


@pytest.mark.parametrize(("sizes", "k"), [([64], 0), ([64], 2), ([64, 20, 7], 2), ([30, 64], 1)])
def test_a_step_holds_one_real_batch_from_each_corpus_and_k_mixed_ones_for_each(sizes, k):
    steps = epoch_of_steps(sizes, batch=8, k=k, alpha=4, most=1, rng=np.random.default_rng(0))
    assert len(steps) == 8
    for real, (first, second, share) in steps:
        assert real.shape == (1, len(sizes), 8)
        assert share.shape == (len(sizes) * (k + 1), 8)
        assert sorted(first[share == 1]) == list(range(8 * len(sizes)))
        assert ((first != second) == (share < 1)).all()
    for corpus, size in enumerate(sizes):
        assert {example for step in steps for example in step.real[0, corpus]} == set(range(size))


@pytest.mark.parametrize("alpha", [0.5, 2.0])
def test_the_share_follows_a_symmetric_beta(alpha):
    first, second, share = mix(2000, k=2, alpha=alpha, rng=np.random.default_rng(1))
    shares = share[first != second]
    assert stats.kstest(shares, stats.beta(alpha, alpha).cdf).pvalue > 0.01
    assert stats.kstest(shares, stats.beta(1, 1).cdf).pvalue < 1e-6


def batches(**changes):
    """Two corpora whose examples hold their corpus and their label; class 1 is rare."""
    labels = [(np.arange(size) % 4 == 0).astype(int) for size in (64, 32)]
    train = [
        Matrix(np.c_[np.full(len(classes), corpus), classes].astype("f4"))
        for corpus, classes in enumerate(labels)
    ]
    params = {"batch_size": 8, "mixup_k": 2, "mixup_alpha": 1, "balance": True} | changes
    data = TrainingData(train, labels, [], Classification(("a", "b")), max)
    (run,) = epoch_of_batches(data, params, 1, np.random.default_rng(0))
    return run


def test_mixup_crosses_corpora_and_labels_stay_with_their_examples():
    (real, _, targets, _), (first, second, share) = batches()
    assert (targets.argmax(1) == real[:, 1]).all()
    assert 0.4 < (real[first, 0] != real[second, 0])[share < 1].mean() < 0.65


def test_a_rare_class_weighs_as_much_as_a_common_one():
    np.testing.assert_allclose(batches()[0].weighted_ideal.sum(0), [64, 64], rtol=1e-5)
    np.testing.assert_allclose(batches(balance=False)[0].weighted_ideal.sum(0), [96, 32])
