import json
from pathlib import Path

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from eartune.features.signal import mel_filters
from eartune.features.whisper import base
from eartune.features.whisper.base import spectrogram
from eartune.features.whisper.conversion import convert
from eartune.features.whisper.embeddings import Embeddings
from eartune.features.whisper.encoder import gelu, load_encoder


def noise(samples):
    return np.random.default_rng(0).uniform(-0.3, 0.3, samples).astype(np.float32)


def test_the_encoder_equals_ctranslate2s(tiny, tmp_path):
    ctranslate2 = pytest.importorskip("ctranslate2", reason="the asr extra is not installed")
    checkpoint = Embeddings(model=tiny).checkpoint()
    convert(checkpoint, tmp_path, precision="float32")
    reference = ctranslate2.models.Whisper(str(tmp_path), intra_threads=1)
    for samples in 16_000, 16_160:  # The strided convolution meets an even and an odd length.
        mel = spectrogram(noise(samples), bands=80)
        batch = np.ascontiguousarray(mel.T[None])
        expected = np.array(reference.encode(ctranslate2.StorageView.from_array(batch)))[0]
        *_, output = load_encoder(checkpoint).layers(mel)
        np.testing.assert_allclose(output.T, expected, atol=0.02)


def test_the_mel_filters_are_those_that_whisper_was_trained_with(tiny):
    from huggingface_hub import hf_hub_download

    settings_file = Path(hf_hub_download(tiny, "preprocessor_config.json"))
    published = json.loads(settings_file.read_bytes())["mel_filters"]
    np.testing.assert_allclose(mel_filters(16_000, 400, 80).T, published, atol=1e-7)


def test_gelu_is_within_its_stated_error():
    inputs = np.linspace(-100, 100, 200_001, dtype=np.float32)
    np.testing.assert_allclose(gelu(inputs), inputs * ndtr(inputs.astype(float)), 0, atol=3e-5)


def test_named_columns_hold_each_layers_statistics_over_all_pieces(tiny, monkeypatch):
    monkeypatch.setattr(base, "WINDOW", 4_000)
    extractor, signal = Embeddings(model=tiny), noise(9_600) * np.linspace(0, 1, 9_600, dtype="f")
    (row,) = extractor.extract(signal)["embeddings"]
    columns = dict(zip(extractor.names("embeddings"), row, strict=True))
    encoder = load_encoder(extractor.checkpoint())
    pieces = [encoder.layers(spectrogram(piece, bands=80)) for piece in signal.reshape(3, -1)]
    for layer, states in enumerate(zip(*pieces, strict=True)):
        for statistic in "mean", "std":
            found = [columns[f"whisper_layer{layer}_{statistic}_{unit}"] for unit in range(384)]
            expected = getattr(np.hstack(states), statistic)(axis=1)
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_a_clip_past_the_window_is_cut_into_equal_pieces_that_fit():
    lengths = [[len(piece) for piece in Embeddings().pieces(noise(n))] for n in (480_000, 480_002)]
    assert lengths == [[480_000], [240_001, 240_001]]


@pytest.mark.parametrize(
    ("layer", "pooling", "expected"),
    [
        (0, "mean", {"layer0_mean"}),
        (0.45, "mean+std", {"layer2_mean", "layer2_std"}),
        (1, "mean+std", {"layer4_mean", "layer4_std"}),
    ],
)
def test_a_trial_gets_the_layer_nearest_its_relative_depth(tiny, layer, pooling, expected):
    extractor = Embeddings(model=tiny)
    names = np.array(extractor.names("embeddings"))
    chosen = names[extractor.choose({"layer": layer, "pooling": pooling})]
    assert set(chosen) == {f"whisper_{part}_{unit}" for part in expected for unit in range(384)}


@settings(max_examples=15)
@given(samples=st.sampled_from([0, 1, 320]) | st.integers(0, 4_000), gain=st.sampled_from([0, 3]))
def test_silence_and_the_shortest_clips_give_one_finite_row(tiny, samples, gain):
    rows = Embeddings(model=tiny).extract(noise(samples) * gain)["embeddings"]
    assert (rows.shape, rows.dtype) == ((1, 5 * 2 * 384), np.float32)
    assert np.isfinite(rows).all()


def test_another_sample_rate_is_brought_to_whispers(tiny):
    signal = noise(4_000)
    np.testing.assert_array_equal(
        Embeddings(model=tiny, sample_rate=8_000).extract(signal)["embeddings"],
        Embeddings(model=tiny).extract(soxr.resample(signal, 8_000, 16_000))["embeddings"],
    )
