"""Whisper's n-best list for up to 30 s of audio, by beam search in CTranslate2."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError, suggestion
from eartune.features.cache import made_once
from eartune.features.encoders.checkpoint import Checkpoint
from eartune.features.encoders.pretrained import RATE, WINDOW
from eartune.features.signal import log_mel
from eartune.features.whisper.conversion import convert, languages, vocabulary

BEAM = 8
# Fast English takes 6 tokens a second; other scripts take several tokens a letter.
TOKENS_PER_SECOND = 15
SPARE_TOKENS = 10
MOST_TOKENS = 224
# Whisper writes something even for silence. Its probability of speech, times its confidence in
# what it wrote, is then below this.
LEAST_SPEECH_SCORE = 0.1
# A hypothesis repeats itself when a smaller share of its token triples than this is distinct.
LEAST_DISTINCT_SHARE = 0.7

# Tokens spell bytes: a printable Latin-1 byte is itself, and the others follow from U+0100.
PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0x100)} - {0xAD}
BYTE_OF_LETTER = dict(enumerate(sorted(set(range(0x100)) - PRINTABLE), start=0x100))
KANA_AND_HAN = "\u3040-\u30ff\u3400-\u9fff"


@dataclass(frozen=True)
class Hypothesis:
    """One transcription, with its number of tokens and their total log probability."""

    text: str
    tokens: int
    log_probability: float

    @property
    def words(self) -> tuple[str, ...]:
        """Without case or punctuation; each Chinese or Japanese character counts as a word."""
        kept = (letter for letter in self.text if unicodedata.category(letter)[0] in "LMNZ")
        return tuple(re.findall(rf"[{KANA_AND_HAN}]|[^\s{KANA_AND_HAN}]+", "".join(kept).lower()))


class Decoder:
    """A checkpoint in CTranslate2, for one language or for detecting it in each piece."""

    def __init__(self, checkpoint: Checkpoint, language: str | None) -> None:
        import ctranslate2

        name = f"ctranslate2-{checkpoint.weights_digest}-{checkpoint.settings_digest}"
        folder = made_once(name, partial(convert, checkpoint, precision="int8"))
        self.whisper = ctranslate2.models.Whisper(str(folder), intra_threads=1)
        self.language = language
        known = languages(vocabulary(checkpoint)) if self.whisper.is_multilingual else ["en"]
        if language is not None and language not in known:
            raise InputError(
                f"language is {language}, but should be the code of a language that this "
                f"Whisper knows{suggestion(language, known)}"
            )

    def n_best(self, piece: Floats) -> list[Hypothesis]:
        """Hypotheses, best first by log probability per token; none if nothing is recognised."""
        from ctranslate2 import StorageView

        # Unlike the encoder, the decoder needs the full window: without it, it repeats itself.
        mel = spectrogram(np.pad(piece, (0, WINDOW - len(piece))), bands=self.whisper.n_mels)
        batch = np.ascontiguousarray(mel.T[None])
        encoded = self.whisper.encode(StorageView.from_array(batch))
        limit = min(SPARE_TOKENS + math.ceil(TOKENS_PER_SECOND * len(piece) / RATE), MOST_TOKENS)
        (result,) = self.whisper.generate(
            encoded,
            [["<|startoftranscript|>", *self._task_tokens(encoded), "<|notimestamps|>"]],
            beam_size=BEAM,
            num_hypotheses=BEAM,
            max_length=2 * limit,  # CTranslate2 keeps half of this for the prompt.
            return_scores=True,
            return_no_speech_prob=True,
        )
        confidence = math.exp(result.scores[0])
        if (1 - result.no_speech_prob) * confidence < LEAST_SPEECH_SCORE:
            return []
        return [
            Hypothesis(spell(tokens), len(tokens), score * len(tokens))
            for tokens, score in zip(result.sequences, result.scores, strict=True)
            if tokens and not is_loop(tokens, limit=limit)
        ]

    def _task_tokens(self, encoded: Any) -> list[str]:
        """The language and the task, which an English-only Whisper is not told."""
        if not self.whisper.is_multilingual:
            return []
        if self.language:
            return [f"<|{self.language}|>", "<|transcribe|>"]
        (ranking,) = self.whisper.detect_language(encoded)
        likeliest, _ = ranking[0]
        return [likeliest, "<|transcribe|>"]


def spectrogram(piece: Floats, *, bands: int) -> Floats:
    """Whisper's input, as frames × bands: the top 80 dB, scaled to about -1 to 1."""
    mel = log_mel(piece, rate=RATE, bands=bands)
    return (mel.clip(min=mel.max() - 8) + 4) / 4


def is_loop(tokens: list[str], *, limit: int) -> bool:
    """Whether a hypothesis repeated itself until it was cut off; such repeats score very well."""
    triples = list(zip(tokens, tokens[1:], tokens[2:], strict=False))
    return len(tokens) >= limit and len(set(triples)) < LEAST_DISTINCT_SHARE * len(triples)


def spell(tokens: list[str]) -> str:
    """The text of byte-level tokens, which may divide a letter between them.

    >>> spell(["ĠGr", "Ã", "¼", "n"])
    'Grün'
    """
    spoken = "".join(token for token in tokens if not token.startswith("<|"))
    return spoken.translate(BYTE_OF_LETTER).encode("latin-1").decode(errors="replace").strip()


load_decoder = cache(Decoder)
