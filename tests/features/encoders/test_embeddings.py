import numpy as np
import pytest
import soxr
from encoders import REFERENCES, noise
from pydantic import ValidationError

from eartune.data_io.errors import InputError
from eartune.features.encoders import pretrained
from eartune.features.encoders.embeddings import Embeddings
from eartune.features.parameters import Range
from eartune.features.sets import Frontend

SIGNAL = np.load(REFERENCES / "signal.npy")
SETS = ("embeddings", "embeddings-frames", "embeddings-activations")


def tiny(kind="xls-r", **settings):
    return Embeddings(model=REFERENCES / kind, **{"layers": "all"} | settings)


def chosen_parts(extractor, feature_set, **params):
    names = np.array(extractor.names(feature_set))[extractor.choose_columns(feature_set, params)]
    assert len(names) % 16 == 0
    return [name.removeprefix("wav2vec2_").removesuffix("_0") for name in names[::16]]


def test_settings_stored_by_release_0_1_0_give_its_features_names_and_version():
    stored = {"sample_rate": 16_000, "model": str(REFERENCES / "whisper")}
    extractor = Frontend(sets={"embeddings": stored}).extractor("embeddings")
    with np.load(REFERENCES / "whisper-in-0.1.0.npz") as released:
        assert extractor.version() == released["version"]
        assert extractor.names("embeddings") == released["names"].tolist()
        row = extractor.extract(SIGNAL)["embeddings"]
        np.testing.assert_allclose(row, released["row"], atol=1e-4)


def test_the_three_sets_hold_what_their_names_say():
    layers = np.load(REFERENCES / "xls-r" / "layers.npy")
    extractor = tiny(precision="float32", layers=(1, 0.5))
    sets = extractor.extract(SIGNAL)
    columns = {
        name: column
        for feature_set in SETS
        for name, column in zip(extractor.names(feature_set), sets[feature_set].T, strict=True)
    }
    expected = {
        "wav2vec2_layer1_mean_3": layers[1, :, 3].mean(),
        "wav2vec2_layer2_std_15": layers[2, :, 15].std(),
        "wav2vec2_layer2_7": layers[2, :, 7].reshape(6, 4).mean(axis=1),
        "wav2vec2_block1_input_0": layers[0, :, 0],
        "wav2vec2_block2_input_9": layers[1, :, 9],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(columns[name], values, atol=5e-5)
    assert [extractor.frame_rate_of(name) for name in SETS[1:]] == [12.5, 50]


def test_statistics_cover_all_pieces_of_a_long_clip(monkeypatch):
    signal = noise(9_600) * np.linspace(0, 1, 9_600, dtype=np.float32)
    extractor = tiny("whisper", precision="float32")
    encoder = extractor.encoder()
    pieces = [encoder.run(piece, top=2, precision="float32") for piece in signal.reshape(3, -1)]
    layers = np.concatenate([piece.layers for piece in pieces], axis=1)
    monkeypatch.setattr(pretrained, "WINDOW", 4_000)
    expected = np.stack([layers.mean(axis=1), layers.std(axis=1)], axis=1)
    np.testing.assert_allclose(
        extractor.extract(signal)["embeddings"][0], expected.ravel(), atol=1e-5
    )


def test_a_clip_past_the_window_is_cut_into_equal_pieces_that_fit():
    lengths = [[len(piece) for piece in Embeddings().pieces(noise(n))] for n in (480_000, 480_002)]
    assert lengths == [[480_000], [240_001, 240_001]]


def test_a_clips_features_do_not_depend_on_its_batch_or_on_the_other_sets():
    alone = tiny().extract(SIGNAL)["embeddings"]
    batch = tiny().extract_many([noise(20_000) * 3, SIGNAL, noise(500)], ["embeddings"])
    assert list(batch[1]) == ["embeddings"]
    np.testing.assert_array_equal(batch[1]["embeddings"], alone)


@pytest.mark.parametrize("kind", ["whisper", "wav2vec2", "wavlm-large"])
def test_silence_and_the_shortest_clips_give_finite_rows(kind):
    extractor = tiny(kind)
    for signal in noise(0), noise(1), noise(399), noise(720) * 10, np.zeros(4_000, np.float32):
        for name, rows in extractor.extract(signal).items():
            assert rows.shape[1] == len(extractor.names(name))
            assert len(rows) > 0
            assert np.isfinite(rows).all()


def test_another_sample_rate_is_brought_to_the_encoders():
    np.testing.assert_array_equal(
        tiny(sample_rate=8_000).extract(SIGNAL)["embeddings"],
        tiny().extract(soxr.resample(SIGNAL, 8_000, 16_000))["embeddings"],
    )


@pytest.mark.parametrize(
    ("feature_set", "params", "expected"),
    [
        ("embeddings", {"layer": 0.45, "pooling": "mean+std"}, ["layer1_mean", "layer1_std"]),
        ("embeddings", {"layer": 1, "pooling": "mean"}, ["layer2_mean"]),
        ("embeddings", {"layer": 0, "pooling": "mean"}, ["layer1_mean"]),
        ("embeddings", {"layer": "all", "pooling": "mean"}, ["layer1_mean", "layer2_mean"]),
        ("embeddings-frames", {"layer": 0.9}, ["layer2"]),
        ("embeddings-frames", {"layer": "all"}, ["layer1", "layer2"]),
        ("embeddings-activations", {"blocks": 1}, ["block2_input"]),
        ("embeddings-activations", {"blocks": 2}, ["block1_input"]),
    ],
)
def test_a_trial_gets_the_columns_that_its_parameters_name(feature_set, params, expected):
    assert params.keys() == Embeddings.parameters_of(feature_set).keys()
    assert chosen_parts(tiny(layers=(0.5, 1)), feature_set, **params) == expected


def test_each_group_of_columns_is_one_layer():
    names = np.array(tiny().names("embeddings"))
    groups = tiny().column_groups("embeddings")
    layers = [{name.split("_")[1] for name in names[group]} for group in groups]
    assert layers == [{"layer0"}, {"layer1"}, {"layer2"}]


def test_a_studys_own_space_widens_what_is_extracted():
    extractor = tiny(layers=(0.5,), tunable_blocks=1)
    assert extractor.for_space({"layer": ("all",)}) == extractor
    assert extractor.for_space({"layer": (0, 0.5)}).layer_numbers() == [0, 1]
    assert extractor.for_space({"layer": Range(0.5, 1)}).layer_numbers() == [0, 1, 2]
    assert list(extractor.for_space({"layer": (1,), "blocks": (1, 2)}).tunable_layers()) == [1, 2]


def test_the_top_blocks_are_those_above_the_chosen_activations():
    extractor = tiny()
    for count, layers in (1, [2]), (2, [1, 2]), (5, [1, 2]):
        for block, layer in zip(extractor.top_blocks(count), layers, strict=True):
            stored = extractor.encoder().weights[
                f"encoder.layers.{layer - 1}.attention.q_proj.weight"
            ]
            np.testing.assert_array_equal(block.query.weight, stored.T)
        lowest = chosen_parts(extractor, "embeddings-activations", blocks=count)
        assert lowest == [f"block{layers[0]}_input"]


def test_the_estimated_cost_grows_with_depth_and_precision():
    extractors = [tiny(layers=(0.5,)), tiny(), tiny(precision="float32")]
    shallow, deep, precise = (extractor.cpu_seconds() for extractor in extractors)
    assert 0 < shallow < deep < precise


def test_the_stem_alone_has_nothing_to_fine_tune():
    with pytest.raises(InputError, match="no block to fine-tune"):
        tiny(layers=(0,)).width("embeddings-activations")


@pytest.mark.parametrize("layers", [(), (1.5,), "some"])
def test_layers_must_be_relative_depths(layers):
    with pytest.raises(ValidationError):
        Embeddings(layers=layers)
