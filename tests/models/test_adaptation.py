import numpy as np
import pytest
from encoders import REFERENCES
from network_inputs import as_sequences

from eartune.features.encoders.embeddings import Embeddings
from eartune.features.normalisation import Scaler
from eartune.models.adaptation import mix_weights, prediction_spread
from eartune.models.family import find_family
from eartune.models.networks.pretrained import pretrained_weights
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.multilabel import Multilabel
from eartune.models.tasks.regression import Regression


def test_a_pooled_scaler_is_that_of_equally_large_corpora_together():
    rng = np.random.default_rng(0)
    corpora = [rng.normal(centre, centre, (40, 3)).astype("f4") for centre in (1, 5)]
    pooled = Scaler.pooled([Scaler.fit([corpus], "z", 3) for corpus in corpora])
    together = np.vstack(corpora)
    np.testing.assert_allclose(pooled.centre, together.mean(0), rtol=1e-5)
    np.testing.assert_allclose(1 / pooled.gain, together.std(0), rtol=1e-5)


def test_weights_restore_the_usual_mix_of_classes_even_if_that_is_uneven():
    task = Classification(("common", "rare"))
    usual, found = (task.ideal_outputs(np.repeat([0, 1], n)) for n in ([80, 20], [300, 700]))
    mix = np.average(found, axis=0, weights=mix_weights(task, found, usual))
    assert mix == pytest.approx([0.8, 0.2], abs=0.01)


def test_weights_pull_numbers_and_labels_towards_their_usual_mean():
    rng = np.random.default_rng(0)
    usual, found = rng.normal(0, 1, (500, 1)), rng.normal(0.8, 1, (500, 1))
    weights = mix_weights(Regression(("score",)), found, usual)
    assert abs(np.average(found[:, 0], weights=weights)) < 0.35

    usual, found = (1.0 * (rng.random((500, 2)) < shares) for shares in ([0.2, 0.5], [0.8, 0.5]))
    weights = mix_weights(Multilabel(("cough", "laugh"), (0.5, 0.5)), found, usual)
    assert np.average(found[:, 0], weights=weights) < 0.6


def test_the_spread_ignores_a_bias_towards_one_class():
    task = Classification(("a", "b", "c"))
    logits = np.random.default_rng(0).normal(size=(100, 3))
    biased = task.activate(logits / 2 + [3, 0, 0])
    unbiased = prediction_spread(task, task.activate(logits))
    assert prediction_spread(task, biased) == pytest.approx(unbiased / 2, rel=1e-3)


def test_finetune_renews_the_statistics_among_its_weights():
    extractor = Embeddings(model=REFERENCES / "whisper", layers=(1,))
    clips = list(np.random.default_rng(0).normal(7, 2, (5, 10, 16)))
    weights = pretrained_weights(extractor.top_blocks(1))
    centre, gain = (str(len(weights) + offset) for offset in (0, 1))
    weights |= {centre: np.zeros(16), gain: np.ones(16)}
    inputs = as_sequences(clips, rate=50, extractor=extractor)
    renewed = find_family("finetune").normalised_on(weights, inputs, {"blocks": 1})
    assert renewed.keys() == weights.keys()
    np.testing.assert_allclose(renewed[centre], np.vstack(clips).mean(0), rtol=1e-4)
    np.testing.assert_allclose(1 / renewed[gain], np.vstack(clips).std(0), rtol=1e-4)
