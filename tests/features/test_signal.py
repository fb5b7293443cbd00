import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import ShortTimeFFT, get_window

from eartune.features.signal import LogMel, Waveform, log_mel, mel_filters


def noise(samples):
    return np.random.default_rng(0).uniform(-1, 1, samples).astype(np.float32)


def test_frames_equal_scipys_short_time_transform_across_blocks():
    signal = noise(21 * 16_000 + 77)
    transform = ShortTimeFFT(get_window("hann", 400), hop=160, fs=16_000)
    power = transform.spectrogram(signal.astype(float), p0=0, p1=2100, padding="even").T
    expected = np.log10(power @ mel_filters(16_000, 400, 64))
    np.testing.assert_allclose(LogMel().extract(signal)["logmel"], expected, atol=1e-3)


@pytest.mark.parametrize(("hertz", "mel"), [(400, 6), (1000, 15), (6400, 42)])
def test_a_tone_peaks_in_the_band_of_its_slaney_mel(hertz, mel):
    tone = np.sin(2 * np.pi * hertz * np.arange(16_000) / 16_000).astype(np.float32)
    mels_per_band = 45.2456 / 65  # 8 kHz is 45.2456 mel
    assert log_mel(tone, rate=16_000, bands=64)[50].argmax() == round(mel / mels_per_band) - 1


def test_filters_have_unit_area():
    one_hertz_bins = mel_filters(16_000, 16_000, 80)
    np.testing.assert_allclose(one_hertz_bins.sum(axis=0), 1, atol=1e-3)


@pytest.mark.parametrize("rate", [8_000, 22_050, 44_100])
def test_a_late_click_lands_in_its_own_frame_and_reaches_every_band(rate):
    signal = np.zeros(10 * rate, np.float32)
    signal[9 * rate] = 1
    frames = LogMel(sample_rate=rate).extract(signal)["logmel"]
    assert set(frames.argmax(axis=0)) == {900}


@given(st.integers(0, 2000), st.sampled_from([8_000, 16_000, 22_050]), st.sampled_from([0, 1]))
def test_any_signal_gives_finite_rows_at_the_frame_rate(samples, rate, gain):
    for extractor in LogMel(sample_rate=rate), Waveform(sample_rate=rate):
        ((name, rows),) = extractor.extract(noise(samples) * gain).items()
        count = max(int(samples * extractor.frame_rate // rate), 1)
        assert rows.shape == (count, len(extractor.names(name)))
        assert rows.dtype == np.float32
        assert np.isfinite(rows).all()


def test_the_waveform_is_the_signal():
    np.testing.assert_array_equal(Waveform().extract(noise(99))["waveform"].ravel(), noise(99))
