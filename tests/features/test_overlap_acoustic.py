import numpy as np
import opensmile
import pandas as pd
import pytest
from scipy import signal as dsp

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip
from eartune.features.overlap_acoustic import OverlapAcoustic

SET = "overlap-acoustic"
RATE = 8000
FUNCTIONALS = {
    *("range", "maxPos", "minPos", "linregc1", "linregc2", "linregerrA", "linregerrQ", "qregc1"),
    *("qregc2", "qregc3", "qregerrA", "qregerrQ", "centroid", "variance", "stddev", "skewness"),
    *("kurtosis", "zcr", "numPeaks", "meanPeakDist", "peakMean", "nzgmean", "nnz", "amean"),
}


def features(signal, **settings):
    extractor = OverlapAcoustic(**settings)
    (row,) = extractor.extract(np.asarray(signal, np.float32))[SET]
    return pd.Series(row, extractor.names(SET))


def voice(pitch, seconds, rate=RATE):
    """Harmonics in the telephone band alone."""
    time = np.arange(round(seconds * rate)) / rate
    harmonics = [k for k in range(1, 40) if 300 <= k * pitch <= 3400]
    return 0.2 * sum(np.sin(2 * np.pi * k * pitch * time) / k for k in harmonics)


def test_every_descriptor_and_delta_has_the_papers_functionals():
    names = OverlapAcoustic().names(SET)
    assert len(set(names)) == len(names) == 33 * 2 * 24
    assert {name.rpartition("_")[2] for name in names} == FUNCTIONALS


@pytest.mark.parametrize(
    "signal",
    [np.zeros(RATE), np.zeros(1), np.ones(RATE), dsp.unit_impulse(RATE, 4000), voice(200, 0.02)],
    ids=["silence", "one sample", "constant", "click", "shorter than a frame"],
)
def test_features_are_finite(signal):
    assert np.isfinite(features(signal)).all()


@pytest.mark.parametrize(("pitch", "rate"), [(110, 8000), (220, 8000), (330, 8000), (220, 16000)])
def test_pitch_is_found_without_its_fundamental(pitch, rate):
    found = features(voice(pitch, 1, rate), sample_rate=rate)
    assert found["F0final_sma_nzgmean"] == pytest.approx(pitch, rel=0.03)


@pytest.mark.parametrize("seconds", [0.3, 1.0, 8.0])
def test_the_end_of_a_clip_counts(seconds):
    """Pitch tracking lags by 0.2 s, which must not cost an overlap its last frames."""
    found = features(np.r_[np.zeros(round((seconds - 0.1) * RATE)), voice(200, 0.1)])
    assert found["pcm_RMSenergy_sma_range"] > 0.02
    assert found["F0final_sma_nzgmean"] == pytest.approx(200, rel=0.1)


def test_features_are_those_of_plain_opensmile():
    signal = np.r_[voice(150, 0.4), np.zeros(800), voice(240, 0.4)].astype(np.float32)
    plain = opensmile.Smile(str(OverlapAcoustic.config), "func").process_signal(signal, RATE)
    np.testing.assert_array_equal(features(signal), plain.iloc[0])


@pytest.mark.parametrize(("speaker", "offset"), [("caller", 0), ("agent", 2.051)])
def test_real_telephone_words_have_pitch_and_pauses_have_none(shared, speaker, offset):
    folder = shared / "data" / "harper-valley-call"

    def pitch(start, end):
        signal, _ = read_clip(Clip(str(folder / f"{speaker}.wav"), start - offset, end - offset))
        found = features(signal)
        assert np.isfinite(found).all()
        return found["F0final_sma_nzgmean"]

    words = pd.read_csv(folder / "words.csv").query("speaker == @speaker and end - start > 0.25")
    pitches = np.array(list(map(pitch, words["start"], words["end"])))
    assert np.mean((pitches > 120) & (pitches < 500)) > 0.85
    assert pitch(10.5, 12) == 0
