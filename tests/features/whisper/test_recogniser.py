import math

import numpy as np
import pytest

from eartune.data_io.errors import InputError
from eartune.features.whisper import decoding
from eartune.features.whisper.decoding import Hypothesis, is_loop, spell
from eartune.features.whisper.recogniser import AsrMeta, metafeatures


@pytest.fixture(scope="module")
def recogniser(tiny):
    pytest.importorskip("ctranslate2", reason="the asr extra is not installed")
    return AsrMeta(model=tiny, sample_rate=8_000)


def test_a_real_greeting_is_recognised(recogniser, greeting):
    ((best, *others),) = recogniser.recognise(greeting)
    assert best.words == ("how", "can", "i", "help", "you", "today")
    assert len(others) == decoding.BEAM - 1


def test_noise_makes_the_recogniser_less_sure(recogniser, greeting):
    noise = np.random.default_rng(0).normal(0, 0.6 * greeting.std(), len(greeting)).astype("f")
    english = AsrMeta(model=recogniser.model, sample_rate=8_000, language="en-US")
    clean, noisy = (
        dict(zip(english.names("asr-meta"), english.extract(signal)["asr-meta"][0], strict=True))
        for signal in (greeting, greeting + noise)
    )
    assert (clean["asr_words"], clean["asr_duration"]) == (6, 1.75)
    assert 0 < noisy["asr_confidence"] < clean["asr_confidence"] < 1
    assert 1 <= clean["asr_hypotheses"] < decoding.BEAM


def test_silence_has_no_words(recogniser):
    rows = recogniser.extract(np.zeros(160, np.float32))["asr-meta"]
    np.testing.assert_allclose(rows, [[0, 0, 0, 0.02]])


def test_decoding_stops_at_a_length_set_by_the_duration(recogniser, greeting, monkeypatch):
    monkeypatch.setattr(decoding, "TOKENS_PER_SECOND", 1)
    monkeypatch.setattr(decoding, "SPARE_TOKENS", 2)
    ((best, *_),) = recogniser.recognise(greeting)
    assert best.words == ("how", "can", "i", "help")


def test_only_repeats_that_never_end_are_a_loop():
    repeats = ["look", "at", "that"] * 10
    assert is_loop(repeats, limit=30)
    assert not is_loop(repeats, limit=31)
    assert not is_loop(list("the quick brown fox jumps over"), limit=30)


def test_an_unknown_language_is_refused_before_extraction(recogniser):
    with pytest.raises(InputError, match="did you mean en"):
        AsrMeta(model=recogniser.model, language="eng").prepare()


def test_metafeatures_match_a_case_worked_on_paper():
    def n_best(*rows):
        return [Hypothesis(text, tokens, math.log(chance)) for text, tokens, chance in rows]

    # "go home" has .5 in all, so .05 is needed: "go Rome" has it in two spellings, "no" has not.
    first = n_best(
        ("Go home.", 3, 0.4),
        ("go home", 2, 0.1),
        ("No", 1, 0.045),
        ("Go, Rome!", 4, 0.03),
        ("go Rome", 2, 0.03),
    )
    second = n_best(("Now", 1, 0.9), ("Cow", 1, 0.01))
    assert metafeatures([first, second]) == pytest.approx(((0.4 * 0.9) ** (1 / 4), 2, 3))


@pytest.mark.parametrize(
    ("text", "count"), [("It's a cup - no?", 4), ("नमस्ते दुनिया।", 2), ("你好，Tom。", 3), ("...", 0)]
)
def test_words_are_counted_in_any_script(text, count):
    assert len(Hypothesis(text, 1, 0).words) == count


def test_a_letter_divided_between_tokens_is_spelt_whole():
    assert spell(["ĠÅ", "ģ", "Ã³d", "Åº", "<|0.20|>"]) == "Łódź"
