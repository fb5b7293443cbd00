"""Cutting an overlap out of its dialogue: snapping, context and first moments."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from eartune.data_io.overlaps.options import OverlapOptions

UNFINISHED = "_unfinished_"
"""Stands for a word that has begun, but that a live system has not yet heard to its end."""

# Times are typed in decimals, so 0.1 + 0.2 must count as 0.3.
ROUNDING = 1e-6


class Span(NamedTuple):
    start: float
    end: float


class Word(NamedTuple):
    start: float
    end: float
    text: str
    row: int = 0
    """In the user's file."""


class Speech:
    """One speaker's words in one dialogue, in the order of time."""

    def __init__(self, words: Iterable[Word] = ()) -> None:
        self.words = sorted(words)
        self._starts = [word.start for word in self.words]
        # A speaker's words may themselves overlap, so their ends are not sorted.
        self._reached = list(accumulate((word.end for word in self.words), max))

    def touching(self, span: Span) -> list[Word]:
        first = bisect_left(self._reached, span.start)
        last = bisect_right(self._starts, span.end)
        return [word for word in self.words[first:last] if word.end >= span.start]

    def known_by_end_of(self, span: Span) -> list[Word]:
        """The words that touch a span, as far as they are known at its end."""
        return [
            word if word.end <= span.end + ROUNDING else Word(word.start, span.end, UNFINISHED)
            for word in self.touching(span)
            if word.start < span.end - ROUNDING
        ]


def bridge(spans: Iterable[Span], pause: float) -> list[Span]:
    """Join spans, given in the order of their starts, across pauses no longer than this.

    >>> bridge([Span(0, 1), Span(1.2, 2), Span(3, 4)], pause=0.2)
    [Span(start=0, end=2), Span(start=3, end=4)]
    """
    joined: list[Span] = []
    for span in spans:
        if joined and span.start - joined[-1].end <= pause + ROUNDING:
            joined[-1] = Span(joined[-1].start, max(joined[-1].end, span.end))
        else:
            joined.append(span)
    return joined


def mostly_inside(words: Iterable[Word], span: Span) -> list[Word]:
    """The words with more than half of their length in the span."""

    def is_mostly_inside(word: Word) -> bool:
        if span.start <= word.start <= word.end <= span.end:
            return True
        inside = min(word.end, span.end) - max(word.start, span.start)
        return inside > (word.end - word.start) / 2 + ROUNDING

    return list(filter(is_mostly_inside, words))


def snap(span: Span, words: Iterable[Word]) -> Span:
    """The stretch of the words that lie mostly inside the span; without any, the span itself.

    >>> snap(Span(1.0, 2.0), [Word(0.9, 1.3, "in"), Word(1.3, 1.8, "in"), Word(1.8, 2.5, "out")])
    Span(start=0.9, end=1.8)
    """
    members = [word for word in mostly_inside(words, span) if word.end > word.start]
    if not members:
        return span
    return Span(min(word.start for word in members), max(word.end for word in members))


def cut(
    overlap: Span, speakers: Sequence[Speech], options: OverlapOptions
) -> tuple[Span, tuple[str, ...]]:
    """The stretch of the dialogue that makes an example, and each speaker's words in it."""
    before = options.context.before
    after = options.context.after
    if options.first is None:
        if options.snap:
            touching = [word for speech in speakers for word in speech.touching(overlap)]
            overlap = snap(overlap, touching)
        window = Span(overlap.start - before, overlap.end + after)
        near = [speech.touching(window) for speech in speakers]
    else:
        # The overlap's end is never read here: its length would give the label away.
        opening = Span(overlap.start, overlap.start + options.first)
        onset = opening.start
        if options.snap:
            known = [word for speech in speakers for word in speech.known_by_end_of(opening)]
            onset = min(onset, snap(opening, known).start)
        window = Span(onset - before, opening.end)
        near = [speech.known_by_end_of(window) for speech in speakers]
    texts = [" ".join(word.text for word in mostly_inside(words, window)) for words in near]
    return window, tuple(texts)
