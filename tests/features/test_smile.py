import shutil
import tempfile

import numpy as np
import opensmile
import pandas as pd
import pytest
import soundfile

from eartune.features import smile
from eartune.features.overlap_acoustic import OverlapAcoustic
from eartune.features.smile import Compare, Egemaps

Level = opensmile.FeatureLevel


@pytest.fixture(scope="module")
def speech(manifest):
    return soundfile.read(manifest.parent / pd.read_csv(manifest).file[0], dtype="float32")[0]


def plain(feature_set, level, signal):
    return opensmile.Smile(feature_set, level).process_signal(signal, 16_000)


def test_compare_equals_three_plain_opensmile_calls(speech):
    sets = Compare().extract(speech)
    functionals, descriptors, deltas = (
        plain(opensmile.FeatureSet.ComParE_2016, level, speech)
        for level in (
            Level.Functionals,
            Level.LowLevelDescriptors,
            Level.LowLevelDescriptors_Deltas,
        )
    )
    np.testing.assert_array_equal(sets["compare"], functionals)
    np.testing.assert_array_equal(sets["compare-lld"], np.hstack([descriptors, deltas[:-2]]))
    assert Compare().names("compare") == list(functionals)
    assert Compare().names("compare-lld") == [*descriptors, *deltas]


def test_egemaps_equals_plain_opensmile(speech):
    sets = Egemaps().extract(speech)
    for name, level in [("egemaps", Level.Functionals), ("egemaps-lld", Level.LowLevelDescriptors)]:
        np.testing.assert_array_equal(
            sets[name], plain(opensmile.FeatureSet.eGeMAPSv02, level, speech)
        )


@pytest.mark.parametrize("extractor", [Compare(), Egemaps(), Compare(sample_rate=8000)], ids=repr)
@pytest.mark.parametrize("kind", ["silent", "clipped", "20 ms", "one sample"])
def test_awkward_clips_give_finite_features(extractor, kind, speech):
    signal = {
        "silent": np.zeros(8000, np.float32),
        "clipped": (speech * 100).clip(-1, 1),
        "20 ms": speech[8000:8320],
        "one sample": speech[8000:8001],
    }[kind]
    for name, matrix in extractor.extract(signal).items():
        assert len(matrix) >= 1
        assert matrix.shape[1] == len(extractor.names(name))
        assert np.isfinite(matrix).all()


def test_a_full_scale_sample_does_not_wrap_round(speech):
    loud = (speech * 100).clip(-1, 1)
    expected = plain(
        opensmile.FeatureSet.eGeMAPSv02, Level.Functionals, loud.clip(-1, 32767 / 32768)
    )
    np.testing.assert_array_equal(Egemaps().extract(loud)["egemaps"], expected)


@pytest.mark.parametrize("name", ["Müller", "two  words", "声 (x86) #1; 50%"])
def test_the_environment_and_temporary_folder_may_have_any_name(
    tmp_path, monkeypatch, speech, name
):
    expected = Egemaps().extract(speech)["egemaps"]
    stock = shutil.copytree(smile.STOCK, tmp_path / name / "config")
    monkeypatch.setattr(Egemaps, "config", stock / Egemaps.config.relative_to(smile.STOCK))
    monkeypatch.setattr(smile, "STOCK", stock)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    np.testing.assert_array_equal(Egemaps().extract(speech)["egemaps"], expected)
    assert len(Egemaps().names("egemaps")) == 88


@pytest.mark.parametrize("extractor", [Compare(), Egemaps(), OverlapAcoustic()], ids=repr)
def test_the_declared_widths_are_opensmiles(extractor):
    for name in extractor.outputs():
        assert extractor.width(name) == len(extractor.names(name))
