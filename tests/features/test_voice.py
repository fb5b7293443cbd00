"""The voice measures, on synthetic signals whose true values are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sounds import RATE, noise

from eartune import InputError
from eartune.data_io.audio.signals import resample
from eartune.features.voice.extractor import Voice

parselmouth = pytest.importorskip("parselmouth")


def measures(signal, **settings):
    voice = Voice(**settings)
    (row,) = voice.extract(np.asarray(signal, np.float32))["voice"]
    return dict(zip(voice.names("voice"), row.tolist(), strict=True))


def cycles(periods, amplitudes=None):
    """A damped oscillation for each period, at times that are not rounded to samples."""
    onsets = np.cumsum(periods) - periods[0]
    amplitudes = np.ones(len(periods)) if amplitudes is None else amplitudes
    time = np.arange(round(sum(periods) * RATE)) / RATE
    cycle = np.searchsorted(onsets, time, side="right") - 1
    since = time - onsets[cycle]
    return 300 * amplitudes[cycle] * since * np.exp(-1200 * since) * np.sin(2 * np.pi * 700 * since)


def vowel(seconds=1.0, pitch=125, formants=(700, 1200, 2600, 3600, 4600)):
    time = np.arange(round(seconds * RATE)) / RATE
    signal = sum(np.cos(2 * np.pi * k * pitch * time) / k for k in range(1, int(7000 / pitch)))
    for formant in formants:
        pole = np.exp((-np.pi * 90 + 2j * np.pi * formant) / RATE)
        signal = lfilter([1], np.poly([pole, pole.conjugate()]), signal)
    return signal / signal.std() / 10


def with_noise(signal, decibels):
    return signal + noise(len(signal) / RATE, -decibels) * signal.std()


def perturbation_quotient(values, points):
    """The textbook's: the mean distance from a moving mean, in percent of the mean."""
    means = np.convolve(values, np.ones(points) / points, "valid")
    return 100 * np.abs(values[points // 2 : -(points // 2)] - means).mean() / values.mean()


@pytest.mark.parametrize("spread", [0.003, 0.015])
def test_jitter_is_that_of_the_planted_periods(spread):
    periods = (1 + spread * np.random.default_rng(0).normal(size=150)) / 125
    found = measures(cycles(periods))
    local = 100 * np.abs(np.diff(periods)).mean() / periods.mean()
    assert found["jitter_local"] == pytest.approx(local, rel=0.05)
    assert found["jitter_rap"] == pytest.approx(perturbation_quotient(periods, 3), rel=0.05)
    assert found["jitter_ppq5"] == pytest.approx(perturbation_quotient(periods, 5), rel=0.05)
    assert found["shimmer_local"] < 1


@pytest.mark.parametrize("spread", [0.02, 0.08])
def test_shimmer_is_that_of_the_planted_amplitudes(spread):
    amplitudes = 1 + spread * np.random.default_rng(0).normal(size=150)
    found = measures(cycles(np.full(150, 1 / 125), amplitudes))
    local = 100 * np.abs(np.diff(amplitudes)).mean() / amplitudes.mean()
    decibels = np.abs(np.diff(20 * np.log10(amplitudes))).mean()
    assert found["shimmer_local"] == pytest.approx(local, rel=0.05)
    assert found["shimmer_db"] == pytest.approx(decibels, rel=0.05)
    for points in (3, 5, 11):
        expected = perturbation_quotient(amplitudes, points)
        assert found[f"shimmer_apq{points}"] == pytest.approx(expected, rel=0.05)
    assert found["jitter_local"] < 0.05


def test_noise_sets_the_hnr_and_lowers_the_cepstral_peak():
    levels = (10, 20, 30)
    found = [measures(with_noise(vowel(), decibels)) for decibels in levels]
    assert [each["hnr"] for each in found] == pytest.approx(levels, abs=1)
    assert (np.diff([each["cpps"] for each in found]) > 1).all()


def test_the_cepstral_peak_is_near_praats_with_the_published_settings():
    signal = with_noise(vowel(), 20)
    call = parselmouth.praat.call
    cepstrogram = call(parselmouth.Sound(signal, RATE), "To PowerCepstrogram", 60, 0.002, 5000, 50)
    published = (False, 0.01, 0.001, 60, 330, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust")
    expected = call(cepstrogram, "Get CPPS", *published)
    assert measures(signal)["cpps"] == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize("pitch", [70, 220, 520])
def test_the_pitch_of_low_and_high_voices_is_found(pitch):
    assert measures(vowel(0.5, pitch))["pitch_median"] == pytest.approx(pitch, rel=0.005)


def test_a_glide_has_its_known_spread_and_speed():
    # The pitch rises evenly by six semitones in a second.
    time = np.arange(RATE) / RATE
    phase = 2 * np.pi * np.cumsum(150 * 2 ** (6 * time / 12)) / RATE
    found = measures(sum(np.sin(k * phase) / k for k in range(1, 10)) / 10)
    assert found["pitch_sd"] == pytest.approx(6 / np.sqrt(12), rel=0.05)
    assert found["pitch_range"] == pytest.approx(0.9 * 6, rel=0.05)
    assert found["pitch_speed"] == pytest.approx(6, rel=0.05)


@pytest.mark.parametrize("rate", [8000, RATE])
@pytest.mark.parametrize("formants", [(700, 1200, 2600), (350, 2200, 2900)])
def test_formants_are_the_planted_resonances(formants, rate):
    signal = vowel(0.5, 100, (*formants, 3600, 4600)).astype(np.float32)
    found = measures(resample(signal, RATE, rate), sample_rate=rate)
    assert [found[f"f{number}_median"] for number in (1, 2, 3)] == pytest.approx(formants, rel=0.06)


def test_pauses_and_rates_are_those_of_the_planted_syllables():
    syllable = vowel(0.2) * np.hanning(round(0.2 * RATE)) ** 0.5
    phrase = np.tile(syllable, 5)
    silences = [np.zeros(round(seconds * RATE)) for seconds in (0.7, 0.4, 0.8, 1.0)]
    # Three phrases of 1 s have pauses of 0.4 and 0.8 s. The silence at the ends is no pause.
    parts = [silences[0], phrase, silences[1], phrase, silences[2], phrase, silences[3]]
    found = measures(with_noise(np.concatenate(parts), 40))
    expected = {
        "speaking_time": 4.2,
        "pause_rate": 60 * 2 / 4.2,
        "pause_length": 0.6,
        "pause_share": 1.2 / 4.2,
        "speech_rate": 15 / 4.2,
        "articulation_rate": 5,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.06)


def missing(signal):
    return {name for name, value in measures(signal).items() if np.isnan(value)}


def test_undefined_measures_are_missing():
    assert missing(vowel()) == {"pause_length", "speech_rate", "articulation_rate"}
    assert {"pitch_median", "jitter_local", "hnr", "f1_median"} < missing(noise(1, -20))
    for signal in (np.zeros(RATE), np.zeros(0), vowel(0.02)):
        assert missing(signal) == set(Voice().names("voice"))


def test_the_recording_level_changes_no_measure():
    signal = with_noise(vowel(), 25)
    assert measures(signal / 64) == pytest.approx(measures(signal), rel=1e-3, nan_ok=True)


@settings(max_examples=15)
@given(st.integers(0, 5000), st.integers(0, 3000), st.sampled_from([30, 60, 300]))
def test_any_scrap_of_sound_is_measured_without_an_error(sound, silence, floor):
    signal = np.pad(vowel(0.4, 310)[:sound], silence)
    assert not np.isinf(list(measures(signal, pitch_floor=floor).values())).any()


def test_a_missing_library_is_named_with_its_extra(monkeypatch):
    monkeypatch.setattr(Voice, "modules", ("absent_library",))
    with pytest.raises(InputError, match=r"voice need absent_library.*\[voice\]"):
        Voice().prepare()
