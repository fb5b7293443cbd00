import numpy as np
import pytest
import soundfile
from sounds import RATE, noise, steady_noises, utterance, vocal_sounds

from eartune.data_io.audio.signals import resample
from eartune.features.augmentation.channels import telephone
from eartune.features.extraction import Extraction, features_in_memory, features_of_signals
from eartune.features.sets import Frontend
from eartune.features.speech import (
    HOP,
    occupied_bandwidth,
    speech_frames,
    speech_span,
    speech_stretches,
)

VOCAL = vocal_sounds()
NOISES = steady_noises()
TRIMMING = Frontend(sets={"waveform": {"trim": True}})


def seconds(span, rate=RATE):
    return span.start / rate, span.stop / rate


def padded(signal, decibels=-60):
    return np.concatenate([noise(1, decibels, 1), signal, noise(1, decibels, 2)])


@pytest.mark.parametrize("name", VOCAL)
def test_a_vocal_sound_is_kept_alone_between_pauses_and_in_noise(name):
    sound = VOCAL[name]
    assert seconds(speech_span(sound, RATE)) == pytest.approx((0, 2), abs=0.06)
    assert seconds(speech_span(padded(sound), RATE)) == pytest.approx((1, 3), abs=0.06)
    noisy = np.pad(sound, RATE) + noise(4, -36, 3)
    assert seconds(speech_span(noisy, RATE)) == pytest.approx((1, 3), abs=0.12)


@pytest.mark.parametrize("name", NOISES)
def test_silence_and_steady_noise_have_no_speech(name):
    assert speech_span(NOISES[name], RATE) is None
    assert speech_stretches(NOISES[name], RATE) == []


def test_padding_is_cut_even_where_it_is_louder_than_the_clips_own_pauses():
    quiet = np.pad(utterance() / 10, RATE)
    assert seconds(speech_span(padded(quiet), RATE)) == pytest.approx((2, 4), abs=0.06)


@pytest.mark.parametrize("name", VOCAL)
def test_a_drop_in_level_changes_nothing(name):
    assert speech_span(padded(VOCAL[name]) / 10, RATE) == speech_span(padded(VOCAL[name]), RATE)


@pytest.mark.parametrize("rate", [8_000, 22_050, 48_000])
def test_spans_count_the_signals_own_samples(rate):
    span = speech_span(resample(padded(utterance()), RATE, rate), rate)
    assert seconds(span, rate) == pytest.approx((1, 3), abs=0.06)


@pytest.mark.parametrize("samples", [0, 1, 159, 700])
def test_a_tiny_signal_has_no_speech(samples):
    assert speech_span(utterance()[4000 : 4000 + samples], RATE) is None
    assert 0 <= occupied_bandwidth(utterance()[4000 : 4000 + samples], RATE) <= 8000


@pytest.fixture(scope="module")
def recording():
    """Speech from 1 to 3 s, from 3.2 to 5.2 s, and 40 dB fainter from 13.2 to 15.2 s."""
    parts = [np.zeros(RATE), utterance(0), np.zeros(RATE // 5), utterance(1), np.zeros(8 * RATE)]
    speech = np.concatenate([*parts, utterance(2) / 100, np.zeros(RATE)], dtype=np.float32)
    return speech + noise(len(speech) / RATE, -90)


def test_stretches_bridge_short_pauses_and_keep_a_fainter_speaker(recording):
    found = [seconds(span) for span in speech_stretches(recording, RATE)]
    np.testing.assert_allclose(found, [(1, 5.2), (13.2, 15.2)], atol=0.06)


def test_a_rolling_buffer_decides_as_the_whole_recording_does(recording):
    whole = speech_frames(recording, is_clip=False)
    for first in range(0, len(whole), 100):
        start = max(first - 650, 0)
        live = speech_frames(recording[start * HOP : (first + 250) * HOP], is_clip=False)
        np.testing.assert_array_equal(live[first - start :][:100], whole[first:][:100])


def test_features_say_what_has_speech_and_its_bandwidth_cold_warm_and_in_memory(corpus_of):
    signals = [padded(utterance()), noise(1, -40), telephone(utterance(), RATE)]
    corpus = corpus_of(signals)
    (cold,) = Extraction([corpus], TRIMMING).finish()
    warm = Extraction([corpus], TRIMMING)
    assert warm.misses == 0
    in_memory = features_of_signals([(signal, RATE) for signal in signals], TRIMMING)
    for features in (cold, *warm.finish(), in_memory):
        assert features.has_speech.tolist() == [True, False, True]
        assert features.take(np.array([1])).has_speech.tolist() == [False]
        assert features.bandwidth[0] > 7000
        assert 3400 < features.bandwidth[2] < 4000
        (rows,) = features.numeric["waveform"]
        np.testing.assert_allclose(rows.lengths / RATE, [2, 1, 2], atol=0.08)


def test_stored_settings_and_overlaps_are_not_trimmed(corpus_of):
    signal = padded(utterance())
    corpus = corpus_of([signal])
    Extraction([corpus], TRIMMING).finish()
    stored = Frontend(sets={"waveform": {"sample_rate": RATE}})
    (whole,) = Extraction([corpus], stored).finish()
    assert whole.numeric["waveform"][0].lengths.tolist() == [len(signal)]
    assert whole.bandwidth is None
    overlaps = Frontend(sets=TRIMMING.sets, sides=2)
    sides = features_in_memory(overlaps, [[(signal, RATE)] * 2], [], {}).numeric["waveform"]
    assert [side.lengths.item() for side in sides] == [len(signal)] * 2


def test_with_its_level_normalised_a_quiet_clip_has_the_same_features():
    frontend = Frontend(sets={"waveform": {"trim": True, "normalise_level": True}})
    signals = [(padded(utterance()) * gain, RATE) for gain in (2, 0.1)]
    (rows,) = features_of_signals(signals, frontend).numeric["waveform"]
    np.testing.assert_allclose(rows[0], rows[1], atol=1e-6)
    assert rows[0].std() == pytest.approx(0.05, rel=0.01)


def test_patients_sustained_vowels_are_kept(shared):
    kept = []
    for path in (shared / "data" / "minsk-als" / "audio").rglob("*.flac"):
        signal, rate = soundfile.read(path, dtype="float32")
        span = speech_span(signal, rate)
        kept.append((span.stop - span.start) / len(signal))
    # The hoarsest voice loses its last 0.4 s.
    assert min(kept) > 0.85
    assert np.mean(kept) > 0.99
