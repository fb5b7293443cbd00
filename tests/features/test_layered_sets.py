"""An extractor with layers, large frames and batches, as an encoder has."""

import shutil

import numpy as np
import pytest

from eartune.data_io.errors import InputError
from eartune.features import sets
from eartune.features.cache import cached_sets
from eartune.features.extraction import Extraction, features_of_signals
from eartune.features.extractor import Extractor
from eartune.features.preprocessing import fit_preprocessors, preprocessing_parameters
from eartune.features.rows import copy_as_float32
from eartune.features.sets import Frontend
from eartune.features.windows import Windows

PARAMS = {"scaling": "z", "clip": 100}
SIGNALS = [np.random.default_rng(n).uniform(-1, 1, 1920 * n).astype("f4") for n in (2, 3, 5)]


class Layers(Extractor):
    """Three layers of two columns each; the first and the last are chosen."""

    vectors = ("means",)
    frames = on_demand = half_precision = ("layers",)

    def version(self):
        return "1"

    def names(self, feature_set):
        return [f"{feature_set}{column}" for column in range(6)]

    def frame_rate_of(self, feature_set):
        return self.sample_rate / 6

    def extract(self, signal):
        frames = signal.reshape(-1, 6)
        return {"means": frames.mean(0, keepdims=True), "layers": frames}

    def choose_columns(self, feature_set, params):
        return np.array([0, 1, 4, 5])

    def column_groups(self, feature_set):
        return list(np.arange(6).reshape(3, 2))


class ChoosesVectors(Layers):
    choose_columns = Extractor.choose_columns

    def choose(self, params):
        return np.array([3])


@pytest.fixture(autouse=True)
def known(monkeypatch):
    for name in Layers.outputs():
        monkeypatch.setitem(sets.EXTRACTORS, name, f"{__name__}:Layers")


def frontend(*names):
    return Frontend(sets={name: {} for name in names})


def inputs(*names):
    features = features_of_signals([(signal, 16_000) for signal in SIGNALS], frontend(*names))
    (fitted,) = fit_preprocessors([features], [np.arange(3)], names, frontend(*names), PARAMS)
    return fitted(features)


def test_frames_are_cached_only_on_demand_and_the_cost_is_known_before(corpus_of):
    corpus = corpus_of(SIGNALS)
    Extraction([corpus], frontend("means")).finish()
    assert [stored.feature_set for stored in cached_sets()] == ["means"]
    extraction = Extraction([corpus], frontend("means", "layers"))
    extraction.finish()
    assert extraction.disk_bytes == pytest.approx(cached_sets("layers")[0].bytes, rel=0.05)
    assert extraction.disk_bytes == pytest.approx(2 * sum(map(len, SIGNALS)), rel=0.01)
    assert Extraction([corpus], frontend("means", "layers")).disk_bytes == 0


def test_the_estimated_time_counts_each_missing_clip_once(corpus_of, monkeypatch):
    monkeypatch.setattr(Layers, "cpu_seconds", lambda self: 2)
    corpus = corpus_of(SIGNALS)
    both = frontend("means", "layers")
    Extraction([corpus.take([0])], both).finish()
    missing_seconds = sum(map(len, SIGNALS[1:])) / 16_000
    assert Extraction([corpus], both).cpu_seconds == pytest.approx(2 * missing_seconds, rel=0.01)


def test_half_precision_is_the_same_from_the_cache_and_in_memory(corpus_of):
    (cached,) = Extraction([corpus_of(SIGNALS)], frontend("layers")).finish()
    in_memory = features_of_signals([(SIGNALS[1], 16_000)], frontend("layers"))
    expected = SIGNALS[1].reshape(-1, 6).astype(np.float16).astype(np.float32)
    np.testing.assert_array_equal(cached.numeric["layers"][0][1], expected, strict=True)
    np.testing.assert_array_equal(in_memory.numeric["layers"][0][0], expected, strict=True)


def test_a_cache_that_would_not_fit_is_refused_before_any_work(corpus_of, monkeypatch):
    corpus = corpus_of(SIGNALS)
    nearly_full = shutil.disk_usage(".")._replace(free=20_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(InputError, match="EARTUNE_CACHE"):
        Extraction([corpus], frontend("layers"))
    assert not cached_sets()
    Extraction([corpus], frontend("means")).finish()


def test_the_chosen_columns_of_frames_are_cut_scaled_and_grouped():
    sequences = inputs("layers")
    frames = np.concatenate(SIGNALS).reshape(-1, 6)[:, [0, 1, 4, 5]]
    window = Windows(np.array([0]), np.array([630]))
    scaled = (frames - frames.mean(0)) / frames.std(0)
    expected = np.pad(scaled[630:640], [(0, 5), (0, 0)])
    np.testing.assert_allclose(sequences.cut(window, 15)[0], expected, atol=2e-3)
    np.testing.assert_allclose(sequences.cut(window, 10, scaled=False)[0], frames[630:640], 1e-3)
    assert [group.tolist() for group in sequences.groups] == [[0, 1], [2, 3]]
    assert (sequences.extractor, sequences.rate) == (Layers(), 16_000 / 6)


def test_every_finite_half_is_widened_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    widened = np.empty(len(halves), np.float32)
    copy_as_float32(halves, widened)
    assert widened.tobytes() == halves.astype(np.float32).tobytes()


def test_a_raw_set_reaches_the_model_as_it_was_extracted(monkeypatch):
    monkeypatch.setattr(Layers, "raw", ("layers",))
    window = inputs("layers").cut(Windows(np.array([0]), np.array([0])), 1)
    np.testing.assert_allclose(window.ravel(), SIGNALS[0][[0, 1, 4, 5]], 1e-3)
    assert not preprocessing_parameters(["layers"])


def test_joined_sets_are_groups_too():
    vectors = inputs("means", f"{__name__}:ChoosesVectors")
    assert [group.tolist() for group in vectors.groups] == [[0, 1], [2, 3], [4]]
    assert vectors.extractors["means"] == Layers()


def test_choose_leaves_frames_whole(monkeypatch):
    monkeypatch.setitem(sets.EXTRACTORS, "layers", f"{__name__}:ChoosesVectors")
    assert inputs("layers").shape == (None, 6)
