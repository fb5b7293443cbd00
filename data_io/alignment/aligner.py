"""Forced alignment of words to a speaker's audio, with PocketSphinx."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eartune.data_io.alignment.pronouncing import pronunciations
from eartune.data_io.errors import InputError
from eartune.data_io.overlaps.cutting import Span
from eartune.data_io.overlaps.recordings import Track

# The decoder's cost per frame grows with the text, so long speech is aligned a window at a time.
WINDOW = 30.0
WORDS_PER_WINDOW = 240
UNSETTLED = 3.0  # the last seconds of a window are aligned again with what follows them
# Far wider than for recognition: the right path scores badly on telephone speech and typos.
BEAM = 1e-200
SKIP_CHANCE = 1e-70  # any likelier, and words that are merely unclear are skipped too
MOST_SKIPPED = 2  # words in a row


class Aligner:
    """The bundled US English model, or a folder with another Sphinx model and its dictionary."""

    def __init__(self, model: Path | None = None) -> None:
        try:
            import num2words  # noqa: F401
            from pocketsphinx import Decoder
        except ImportError as error:
            raise InputError(
                f"Alignment needs {error.name}, which comes with the asr extra: "
                'pip install ".[asr]"'
            ) from error
        self._english = model is None
        try:
            self._decoder = Decoder(
                **(_model_files(model) if model else {}),
                lm=None,
                bestpath=False,
                beam=BEAM,
                pbeam=BEAM,
                wbeam=BEAM,
                loglevel="FATAL",
            )
        except RuntimeError as error:
            raise InputError(f"{model} is not a model that PocketSphinx can load") from error
        self._rate = int(self._decoder.config["samprate"])
        self._frame_rate = int(self._decoder.config["frate"])
        self._added: dict[str, str] = {}

    def align(self, words: Sequence[str], track: Track, speech: Sequence[Span]) -> dict[int, Span]:
        """When each word is said within these stretches of a track, by its place in the list.

        A word that is not heard is left out.
        """
        entries = [self._entry(word.lower()) for word in words]
        times: dict[int, Span] = {}
        left, passed = list(speech), 0
        while left and passed < len(entries):
            window, later = _divide(left, WINDOW)
            expected = entries[passed : passed + WORDS_PER_WINDOW]
            heard = self._decode(expected, track, window, last=not later)
            horizon = WINDOW - UNSETTLED if later else math.inf
            settled = {at: span for at, span in heard.items() if span.end <= horizon}
            times |= {passed + at: _locate(span, window) for at, span in settled.items()}
            passed += max(settled, default=-1) + 1
            # Go on from the last settled word, or from shortly before the next if that is later.
            coming = min([horizon, *(span.start for span in heard.values() if span.end > horizon)])
            left = _divide(left, max([1.0, coming - 1.0, *(s.end for s in settled.values())]))[1]
        return times

    def _entry(self, word: str) -> str:
        """The word's name in the dictionary, to which it is added if need be."""
        lookup = self._decoder.lookup_word
        if "(" not in word and lookup(word):  # brackets number a word's variants
            return word
        if word not in self._added:
            name = self._added[word] = f"_{len(self._added)}"
            ways = pronunciations(word, lookup, english=self._english)
            for number, phones in enumerate(ways or [lookup("[SPEECH]") or "SIL"], 1):
                self._decoder.add_word(f"{name}({number})" if number > 1 else name, phones, False)
        return self._added[word]

    def _decode(
        self, entries: list[str], track: Track, window: list[Span], *, last: bool
    ) -> dict[int, Span]:
        """The times of the words heard, in seconds of the window's stretches laid end to end."""
        signal = np.concatenate([track.read(span, self._rate) for span in window])
        # The model has never heard digital silence: add the faintest noise, the same each time.
        noise = np.random.default_rng(0).normal(0, 1, len(signal))
        samples = np.clip(signal * 32767 + noise, -32768, 32767).astype(np.int16)
        decoder = self._decoder
        self._expect(entries)
        decoder.reinit_feat()  # forgets the noise of the last passage
        decoder.start_utt()
        decoder.process_raw(samples.tobytes(), full_utt=True)
        # Before the utterance is ended, the best path need not have reached the last word.
        heard = self._words(entries)
        decoder.end_utt()
        return (self._words(entries) or heard) if last else heard

    def _expect(self, entries: list[str]) -> None:
        """Listen for these words in order. One that was never said must not hold up the rest."""
        steps = [
            (at - skipped, at + 1, SKIP_CHANCE**skipped, entry)
            for at, entry in enumerate(entries)
            for skipped in range(min(at, MOST_SKIPPED) + 1)
        ]
        self._decoder.add_fsg("words", self._decoder.create_fsg("words", 0, len(entries), steps))
        self._decoder.activate_search("words")

    def _words(self, entries: list[str]) -> dict[int, Span]:
        known = set(entries)  # the rest are silences and noises
        heard, at = {}, -1
        for segment in self._decoder.seg() or ():
            if (entry := segment.word.partition("(")[0]) in known:
                at = entries.index(entry, at + 1)
                frames = segment.start_frame, segment.end_frame + 1
                heard[at] = Span(*(frame / self._frame_rate for frame in frames))
        return heard


def _model_files(folder: Path) -> dict[str, str]:
    acoustic = sorted(folder.rglob("mdef"))
    dictionaries = sorted([*folder.rglob("*.dict"), *folder.rglob("*.dic")])
    if len(acoustic) != 1 or len(dictionaries) != 1:
        raise InputError(
            f"{folder} must hold one Sphinx acoustic model (a folder with an mdef file) and one "
            f".dict or .dic file; it has {len(acoustic)} and {len(dictionaries)}"
        )
    return {"hmm": str(acoustic[0].parent), "dict": str(dictionaries[0])}


def _divide(stretches: list[Span], seconds: float) -> tuple[list[Span], list[Span]]:
    """The first seconds of the stretches, and the rest."""
    for index, (start, end) in enumerate(stretches):
        if end - start > seconds:
            return (
                [*stretches[:index], Span(start, start + seconds)],
                [Span(start + seconds, end), *stretches[index + 1 :]],
            )
        seconds -= end - start
    return stretches, []


def _locate(word: Span, window: list[Span]) -> Span:
    """Back to the dialogue's clock. A word stays in the stretch that holds its middle."""
    passed = 0.0
    for stretch in window:
        shift = stretch.start - passed
        passed += stretch.end - stretch.start
        if (word.start + word.end) / 2 <= passed:
            break
    return Span(max(word.start + shift, stretch.start), min(word.end + shift, stretch.end))
