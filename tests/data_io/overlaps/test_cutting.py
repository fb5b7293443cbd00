import pytest
from hypothesis import given
from hypothesis import strategies as st

from eartune.data_io.overlaps import OverlapOptions
from eartune.data_io.overlaps.cutting import UNFINISHED, Span, Speech, Word, cut

# Times in whole hundredths, so that a test can count them exactly.
ticks = st.tuples(st.integers(0, 200), st.integers(1, 80)).map(lambda t: (t[0], t[0] + t[1]))
speakers = st.lists(st.lists(ticks, max_size=8), min_size=2, max_size=2)
BARE = OverlapOptions(context=0)


def seconds(span):
    return Span(span[0] / 100, span[1] / 100)


def speech(spans):
    return Speech(Word(*seconds(span), "{}-{}".format(*span)) for span in spans)


def belongs(word, span):
    return 2 * len(set(range(*word)) & set(range(*span))) > len(range(*word))


@given(ticks, speakers)
def test_snapping_moves_the_edges_to_the_words_mostly_inside(overlap, words):
    members = [word for said in words for word in said if belongs(word, overlap)]
    starts, ends = zip(*(members or [overlap]), strict=True)
    snapped = (min(starts), max(ends))
    window, texts = cut(seconds(overlap), [*map(speech, words)], BARE)
    assert window == seconds(snapped)
    for said, text in zip(words, texts, strict=True):
        assert text.split() == [f"{a}-{b}" for a, b in sorted(said) if belongs((a, b), snapped)]


@given(ticks, speakers, speakers, st.integers(1, 100), st.booleans())
def test_first_moments_do_not_depend_on_what_follows(overlap, words, sequels, first, snap):
    options = OverlapOptions(first=first / 100, snap=snap)
    now = overlap[0] + first
    other_future = [
        [(a, b if b <= now else b + 300) for a, b in said if a < now]
        + [(now + a, now + b) for a, b in sequel]
        for said, sequel in zip(words, sequels, strict=True)
    ]
    window, texts = cut(seconds(overlap), [*map(speech, words)], options)
    longer = seconds((overlap[0], overlap[1] + 500))
    assert (window, texts) == cut(longer, [*map(speech, other_future)], options)
    assert window.end == pytest.approx(now / 100)


def test_context_is_added_after_snapping():
    overlapper = Speech([Word(1.0, 1.4, "but"), Word(1.4, 1.8, "wait"), Word(1.8, 2.4, "please")])
    overlappee = Speech([Word(0.2, 0.8, "early"), Word(0.8, 1.0, "so"), Word(1.0, 1.6, "anyway")])
    window, texts = cut(Span(1.1, 1.5), [overlapper, overlappee], OverlapOptions())
    assert window == pytest.approx((0.8, 1.9))
    assert texts == ("but wait", "so anyway")
    window, _ = cut(Span(1.1, 1.5), [overlapper, overlappee], OverlapOptions(snap=False))
    assert window == pytest.approx((0.9, 1.8))


def test_a_word_still_being_spoken_is_not_named():
    overlapper = Speech([Word(0.1, 0.3, "no"), Word(0.3, 0.5, "never")])
    overlappee = Speech([Word(0.0, 0.31, "well")])
    _, texts = cut(Span(0.1, 0.5), [overlapper, overlappee], OverlapOptions(first=0.2))
    assert texts == ("no", UNFINISHED)


@pytest.mark.parametrize("context", [["0.1", "0.1"], "0.1", {"before": 0.1, "after": "0.1"}])
def test_context_has_three_spellings(context):
    assert OverlapOptions(context=context).context.model_dump() == {"before": 0.1, "after": 0.1}


@pytest.mark.parametrize("given", [{"first": 500}, {"context": [200, 300]}, {"context": [0.2]}])
def test_milliseconds_and_half_a_context_are_refused(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        OverlapOptions(**given)
