"""The feature set `asr-meta`: how well a speech recogniser copes with a clip."""

import math
from collections import defaultdict
from importlib import metadata

import numpy as np
from pydantic import field_validator

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.encoders.checkpoint import Checkpoint, model_type, open_checkpoint
from eartune.features.encoders.pretrained import PretrainedExtractor
from eartune.features.whisper.decoding import Hypothesis, load_decoder

DECODER_SETTINGS = ("generation_config.json", "tokenizer.json", "vocab.json", "added_tokens.json")
COMPETITIVE = 0.1
"""The least probability of a hypothesis that counts, as a share of the likeliest one's."""


class AsrMeta(PretrainedExtractor):
    """Confidence, number of hypotheses, number of words and duration."""

    vectors = ("asr-meta",)
    unscaled = ("asr_confidence",)
    accepts_columns = True
    extra = "asr"
    modules = (*PretrainedExtractor.modules, "ctranslate2")

    model: str = "openai/whisper-base"
    language: str | None = None
    """A code such as `en`; by default it is detected in each clip."""

    @field_validator("language")
    @classmethod
    def _drop_region(cls, language: str | None) -> str | None:
        return language and language.strip().lower().replace("_", "-").partition("-")[0]

    def checkpoint(self) -> Checkpoint:
        self.require_modules()
        if (kind := model_type(self.model)) != "whisper":
            raise InputError(f"{self.model} is not a Whisper checkpoint: its model_type is {kind}")
        return open_checkpoint(self.model, DECODER_SETTINGS)

    def version(self) -> str:
        checkpoint = self.checkpoint()
        engine = metadata.version("ctranslate2")
        return f"1-{checkpoint.weights_digest}-{checkpoint.settings_digest}-{engine}"

    def names(self, feature_set: str) -> list[str]:
        return ["asr_confidence", "asr_hypotheses", "asr_words", "asr_duration"]

    def prepare(self) -> None:
        load_decoder(self.checkpoint(), self.language)

    def recognise(self, signal: Floats) -> list[list[Hypothesis]]:
        """The n-best list of each piece of the signal in which something is recognised."""
        decoder = load_decoder(self.checkpoint(), self.language)
        return [n_best for piece in self.pieces(signal) if (n_best := decoder.n_best(piece))]

    def extract(self, signal: Floats) -> dict[str, Floats]:
        row = [*metafeatures(self.recognise(signal)), len(signal) / self.sample_rate]
        return {"asr-meta": np.array([row], np.float32)}


def metafeatures(pieces: list[list[Hypothesis]]) -> tuple[float, int, int]:
    """Confidence, hypotheses (in the most doubtful piece) and words; all 0 without speech."""
    if not pieces:
        return 0.0, 0, 0
    best = [n_best[0] for n_best in pieces]
    per_token = sum(each.log_probability for each in best) / sum(each.tokens for each in best)
    words = sum(len(each.words) for each in best)
    return math.exp(per_token), max(map(count_competitive, pieces)), words


def count_competitive(n_best: list[Hypothesis]) -> int:
    """The beam is always full, so only wordings that come near the likeliest one count."""
    top = max(each.log_probability for each in n_best)
    wordings: dict[tuple[str, ...], float] = defaultdict(float)
    for each in n_best:
        wordings[each.words] += math.exp(each.log_probability - top)
    least = COMPETITIVE * max(wordings.values())
    return sum(probability >= least for probability in wordings.values())
