import numpy as np
import pytest
from encoders import REFERENCES, noise, whisper_tiny
from network_inputs import TASK, as_sequences, fit, params_of, training_data

import eartune
from eartune.data_io.errors import InputError
from eartune.features.encoders.embeddings import Embeddings
from eartune.models.family import find_family
from eartune.models.networks.backend import keras
from eartune.models.networks.pretrained import (
    BlockShape,
    pack_changes,
    pretrained_weights,
    unpack_changes,
)
from eartune.models.networks.transformer import TransformerBlock
from eartune.search.evaluation.scoring import dev_evaluation

SETTINGS = {"window": 0.2, "batch_size": 8, "projection": 16, "width_1": 16, "width_2": 16}


def keras_blocks(blocks, frames):
    """What the untrained Keras layers make of these frames, when padding follows them."""
    inputs = keras.Input((None, frames.shape[1]))
    filled = keras.Input(())
    outputs = inputs
    for block in blocks:
        outputs = TransformerBlock(BlockShape.of(block), rate_share=1)(outputs, filled)
    model = keras.Model([inputs, filled], outputs)
    model.set_weights(list(pretrained_weights(blocks).values()))
    padded = np.vstack([frames, np.zeros_like(frames)])
    return model([padded[None], np.array([0.5], "f4")]).numpy()[0, : len(frames)]


@pytest.mark.parametrize("kind", ["whisper", "wav2vec2", "xls-r", "wavlm", "wavlm-large"])
def test_an_untrained_block_equals_the_onnx_encoders(kind):
    encoder = Embeddings(model=REFERENCES / kind).encoder()
    states = encoder.run(np.load(REFERENCES / "signal.npy"), top=2, precision="float32")
    found = keras_blocks([encoder.block(1)], states.block_inputs[0])
    np.testing.assert_allclose(found, states.layers[1], atol=5e-5)


def test_the_top_blocks_of_a_real_whisper_lead_from_its_activations_to_its_top_layer():
    extractor = Embeddings(model=whisper_tiny(), layers=(0.75,), precision="float32")
    signal = noise(16_000)
    activations = extractor.extract(signal)["embeddings-activations"].astype("f4")
    columns = extractor.choose_columns("embeddings-activations", {"blocks": 2})
    found = keras_blocks(extractor.top_blocks(2), activations[:, columns])
    expected = extractor.encoder().run(signal, top=3, precision="float32").layers[3]
    assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.fixture
def extractor():
    return Embeddings(model=REFERENCES / "whisper", layers=(1,))


@pytest.fixture
def make_inputs(extractor):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(3, 16))

    def make(labels):
        clips = [rng.normal(centres[label], 1, (rng.integers(4, 16), 16)) for label in labels]
        return as_sequences(clips, rate=50, extractor=extractor)

    return make


def test_it_learns_and_keeps_its_changes_in_a_byte_each(extractor, make_inputs):
    data = training_data(make_inputs)
    result, _, predict = fit("finetune", data, blocks=2, learning_rate=0.02, mixup_k=1, **SETTINGS)
    assert data.score([predict(make_inputs(data.labels[0]))]) > 0.9
    np.testing.assert_allclose(predict(data.dev[0]), result.probabilities[0], atol=1e-6)
    pretrained = pretrained_weights(extractor.top_blocks(2))
    assert {result.weights[name].dtype for name in pretrained} == {np.dtype("int8")}
    # Adam moves a weight by about its rate in an update, and there are at most 72 of them.
    tuned = unpack_changes(result.weights, pretrained)
    for name, start in pretrained.items():
        if start.ndim == 2:
            assert 1e-4 < np.abs(tuned[name] - start).max() < 72 * 0.02 * 0.05


def test_blocks_stay_as_they_were_at_a_rate_of_zero(extractor, make_inputs):
    result, _, _ = fit("finetune", training_data(make_inputs), block_rate=0, epochs=1, **SETTINGS)
    pretrained = pretrained_weights(extractor.top_blocks(1))
    tuned = unpack_changes(result.weights, pretrained)
    for name, start in pretrained.items():
        np.testing.assert_array_equal(tuned[name], start)


def test_packing_keeps_a_change_to_within_a_fraction_of_the_largest():
    rng = np.random.default_rng(0)
    start = rng.normal(size=1000).astype("f4")
    tuned = start + rng.uniform(-0.01, 0.01, 1000).astype("f4")
    restored = unpack_changes(pack_changes({"0": tuned}, {"0": start}), {"0": start})
    np.testing.assert_allclose(restored["0"], tuned, rtol=0, atol=0.004 * 0.01)


def test_other_frames_are_refused(extractor):
    pooled_frames = as_sequences([np.zeros((5, 16))], rate=12.5, extractor=extractor)
    with pytest.raises(InputError, match="embeddings-activations"):
        find_family("finetune", TASK).predictor({}, params_of("finetune"), 3)(pooled_frames)


@pytest.mark.parametrize(
    ("model", "features"),
    [("finetune", "embeddings-activations"), ("attention", "embeddings-frames")],
)
def test_a_registered_model_repeats_its_dev_predictions(model, features, make_study, home):
    extractors = {features: {"model": str(REFERENCES / "wavlm"), "layers": [0.5, 1]}}
    space = {"epochs": 1, "window": 0.5}
    study = make_study(name=model, model=model, extractors=extractors, space=space, trials=1)
    result = eartune.run_study(study, home=home, workers=1)
    loaded = eartune.load_model(f"voices.addressee/{result.registered[0].version}", home=home)
    dev = dev_evaluation(loaded)
    again = loaded.predict([clips[0].file for clips in dev.corpus.examples["clips"]])
    np.testing.assert_allclose(again[loaded.classes], dev.probabilities, atol=1e-4)
