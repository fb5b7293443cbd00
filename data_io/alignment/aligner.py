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
UNSETTLED = 3.0  # These last seconds of a window are aligned again with what follows them.
# The beam is very wide, because the right path scores badly on telephone speech and typos.
BEAM = 1e-200
SKIP_CHANCE = 1e-70  # If it were likelier, words that are merely unclear would be skipped too.
MOST_SKIPPED = 2  # No more words than this are skipped in a row.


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

        A word that is not found is left out.
        """
        entries = [self._entry(word.lower()) for word in words]
        times: dict[int, Span] = {}
        remaining = list(speech)
        first_word = 0
        while remaining and first_word < len(entries):
            window, later = _divide(remaining, WINDOW)
            expected = entries[first_word : first_word + WORDS_PER_WINDOW]
            found = self._decode(expected, track, window, last=not later)
            horizon = WINDOW - UNSETTLED if later else math.inf
            settled = {index: span for index, span in found.items() if span.end <= horizon}
            for index, span in settled.items():
                times[first_word + index] = _locate(span, window)
            first_word += max(settled, default=-1) + 1
            # Go on from the last settled word, or from shortly before the next if that is later.
            unsettled_starts = [span.start for span in found.values() if span.end > horizon]
            next_start = min([horizon, *unsettled_starts])
            seconds_done = max([1.0, next_start - 1.0, *(span.end for span in settled.values())])
            _, remaining = _divide(remaining, seconds_done)
        return times

    def _entry(self, word: str) -> str:
        """The word's name in the dictionary, to which it is added if need be."""
        lookup = self._decoder.lookup_word
        if "(" not in word and lookup(word):  # Brackets number a word's variants.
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
        """The times of the words found, in seconds of the window's stretches laid end to end."""
        signal = np.concatenate([track.read(span, self._rate) for span in window])
        # The model was not trained on digital silence: add the faintest noise, the same each time.
        noise = np.random.default_rng(0).normal(0, 1, len(signal))
        samples = np.clip(signal * 32767 + noise, -32768, 32767).astype(np.int16)
        decoder = self._decoder
        self._expect(entries)
        decoder.reinit_feat()  # This forgets the noise of the last passage.
        decoder.start_utt()
        decoder.process_raw(samples.tobytes(), full_utt=True)
        # Before the utterance is ended, the best path need not have reached the last word.
        unfinished = self._words(entries)
        decoder.end_utt()
        return (self._words(entries) or unfinished) if last else unfinished

    def _expect(self, entries: list[str]) -> None:
        """Listen for these words in order. One that was never said must not hold up the rest."""
        steps = [
            (index - skipped, index + 1, SKIP_CHANCE**skipped, entry)
            for index, entry in enumerate(entries)
            for skipped in range(min(index, MOST_SKIPPED) + 1)
        ]
        self._decoder.add_fsg("words", self._decoder.create_fsg("words", 0, len(entries), steps))
        self._decoder.activate_search("words")

    def _words(self, entries: list[str]) -> dict[int, Span]:
        known = set(entries)  # The other segments are silences and noises.
        found = {}
        index = -1
        for segment in self._decoder.seg() or ():
            entry = segment.word.partition("(")[0]
            if entry in known:
                index = entries.index(entry, index + 1)
                start = segment.start_frame / self._frame_rate
                found[index] = Span(start, (segment.end_frame + 1) / self._frame_rate)
        return found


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
