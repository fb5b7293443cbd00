import pickle
import shutil

import numpy as np
import pytest
import soundfile
from scipy.signal import welch
from sounds import RATE, TIME, noise, utterance

from eartune.data_io.errors import InputError
from eartune.features.augmentation.channels import NARROW_CODECS, WIDE_CODECS, transcode
from eartune.features.augmentation.copies import CONDITIONS, KINDS, Augmentation, Condition
from eartune.features.augmentation.noise import NoiseFolder
from eartune.features.augmentation.rooms import random_room, shoebox_room
from eartune.features.cache import cached_sets
from eartune.features.extraction import Copies, Extraction, Features
from eartune.features.sets import Frontend

SPEECH = utterance()
WAVEFORM = Frontend(sets={"waveform": {}})
EVERY = [*(Augmentation((kind,), 0) for kind in KINDS), *map(Condition, CONDITIONS)]


def decibels(signal):
    return 10 * np.log10(np.square(signal, dtype=float).mean())


def tone(hertz):
    return (np.sin(2 * np.pi * hertz * TIME) / 10).astype(np.float32)


def strongest(signal):
    hertz, power = welch(signal, RATE, nperseg=RATE)
    return hertz[power.argmax()]


def rt60(response):
    """By Schroeder's backward integration, from 15 to 35 dB down."""
    decay = 10 * np.log10(np.cumsum(response[::-1].astype(float) ** 2)[::-1] + 1e-30)
    return 3 * (np.argmax(decay < decay[0] - 35) - np.argmax(decay < decay[0] - 15)) / RATE


@pytest.mark.parametrize("degradation", [*EVERY, Augmentation(KINDS, 0)], ids=repr)
@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
def test_any_signal_gives_a_finite_unclipped_copy_that_repeats(degradation, rate):
    awkward = [SPEECH[:8000], np.sign(SPEECH[:4000]), np.zeros(800, np.float32), SPEECH[4000:4001]]
    for key, signal in enumerate(awkward):
        copy = degradation.apply(signal, rate, str(key))
        assert copy.dtype == np.float32
        assert np.abs(copy).max() <= 1
        again = pickle.loads(pickle.dumps(degradation)).apply(signal, rate, str(key))
        np.testing.assert_array_equal(copy, again)


@pytest.mark.parametrize("kind", KINDS)
def test_another_seed_or_clip_draws_another_copy(kind):
    draws = [(0, "a"), (1, "a"), (0, "b")]
    copies = [Augmentation((kind,), seed).apply(SPEECH, RATE, key) for seed, key in draws]
    assert len({signal.tobytes() for signal in [SPEECH, *copies]}) == 4


def test_noise_lies_10_db_below_the_speech_however_long_the_pauses():
    signal = np.pad(SPEECH, 3 * RATE)
    added = Condition("noise").apply(signal, RATE, "a") - signal
    assert decibels(SPEECH) - decibels(added) == pytest.approx(10, abs=0.2)


def test_padding_is_a_second_at_minus_60_db_and_quiet_is_20_db_down():
    before, middle, after = np.split(Condition("padded").apply(SPEECH, RATE, "a"), [RATE, -RATE])
    np.testing.assert_array_equal(middle, SPEECH)
    assert (decibels(before), decibels(after)) == pytest.approx((-60, -60), abs=0.2)
    assert decibels(Condition("quiet").apply(SPEECH, RATE, "a")) == pytest.approx(-46, abs=0.01)


@pytest.mark.parametrize(
    ("hertz", "least", "most"), [(80, 30, 200), (1000, -1, 1), (5000, 30, 200)]
)
def test_a_telephone_passes_only_its_band(hertz, least, most):
    loss = decibels(tone(hertz)) - decibels(Condition("telephone").apply(tone(hertz), RATE, "a"))
    assert least < loss < most


@pytest.mark.parametrize("codec", [*NARROW_CODECS, *WIDE_CODECS], ids=lambda codec: codec.encoding)
def test_a_codec_distorts_but_keeps_even_faint_speech(codec):
    faint = SPEECH / 1000
    coded = transcode(faint, RATE, codec)
    assert 3 < decibels(faint) - decibels(coded - faint) < 45


def test_rooms_have_their_reverberation_times():
    assert [rt60(shoebox_room(RATE, 0.5, number)) for number in range(3)] == pytest.approx(
        [0.5] * 3, rel=0.1
    )
    drawn = [rt60(random_room(RATE, np.random.default_rng(seed))) for seed in range(20)]
    assert 0.12 < min(drawn) < 0.3 < 0.7 < max(drawn) < 1


def test_speed_changes_pitch_and_length_together():
    copy = Augmentation(("speed",), 0).apply(tone(1000), RATE, "a")
    assert len(copy) != len(TIME)
    assert strongest(copy) * len(copy) == pytest.approx(1000 * len(TIME), rel=0.002)


def test_the_users_noise_is_used_and_known_by_its_content(tmp_path):
    (tmp_path / "a" / "street").mkdir(parents=True)
    soundfile.write(tmp_path / "a" / "street" / "whine.wav", tone(1500)[:4000], 2 * RATE)
    (tmp_path / "a" / "LICENCE.txt").write_text("Not audio.")
    shutil.copytree(tmp_path / "a", tmp_path / "b")

    def augmentation(folder):
        return Augmentation(("noise",), 0, NoiseFolder.read(tmp_path / folder))

    assert strongest(augmentation("a").apply(SPEECH, RATE, "k") - SPEECH) == pytest.approx(
        3000, 0.01
    )
    assert augmentation("a").key("k") == augmentation("b").key("k")
    soundfile.write(tmp_path / "b" / "hiss.flac", noise(1, -30), RATE)
    assert augmentation("a").key("k") != augmentation("b").key("k")
    (tmp_path / "b" / "broken.wav").write_text("Not audio.")
    with pytest.raises(InputError, match=r"broken\.wav"):
        augmentation("b")
    with pytest.raises(InputError, match="has none"):
        augmentation("absent")


def test_an_unknown_kind_is_refused():
    with pytest.raises(InputError, match="did you mean room"):
        Augmentation(("rooms",), 0)


def test_copies_are_extracted_once_for_the_rows_asked_for_in_any_order(corpus_of):
    corpus = corpus_of([utterance(seed) for seed in range(3)])
    augmentation = Augmentation(KINDS, 1)
    first = Extraction([corpus, Copies(corpus.take([2, 0]), augmentation)], WAVEFORM)
    clean, copies = first.finish()
    assert (first.misses, cached_sets()[0].clips) == (5, 5)
    second = Extraction([Copies(corpus, augmentation)], WAVEFORM)
    assert second.misses == 1
    (rows,) = Features.concatenate([clean, copies, *second.finish()]).numeric["waveform"]
    expected = augmentation.apply(utterance(2), RATE, corpus.examples.clip_keys[2][0])
    np.testing.assert_array_equal(rows[2].ravel(), utterance(2))
    np.testing.assert_array_equal(rows[3].ravel(), expected)
    np.testing.assert_array_equal(rows[7].ravel(), expected)


def test_a_copy_is_degraded_before_it_is_trimmed(corpus_of):
    copies = Copies(corpus_of([SPEECH]), Condition("padded"))
    (features,) = Extraction([copies], Frontend(sets={"waveform": {"trim": True}})).finish()
    assert features.numeric["waveform"][0].lengths.item() == pytest.approx(len(SPEECH), rel=0.04)
