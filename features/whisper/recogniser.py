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
# Any short clip costs whisper-base about 1.5 s, which is this for each second of a 3 s clip.
BASE_SECONDS = 0.5
BASE_SIZE = 6 * 512**2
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
        if not language:
            return language
        code, _, _ = language.strip().lower().replace("_", "-").partition("-")
        return code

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

    def cpu_seconds(self) -> float:
        checkpoint = self.checkpoint()
        size: int = checkpoint.setting("encoder_layers") * checkpoint.setting("d_model") ** 2
        return BASE_SECONDS * size / BASE_SIZE

    def prepare(self) -> None:
        load_decoder(self.checkpoint(), self.language)

    def recognise(self, signal: Floats) -> list[list[Hypothesis]]:
        """The n-best list of each piece of the signal in which something is recognised."""
        decoder = load_decoder(self.checkpoint(), self.language)
        n_best_lists = [decoder.n_best(piece) for piece in self.pieces(signal)]
        return [n_best for n_best in n_best_lists if n_best]

    def extract(self, signal: Floats) -> dict[str, Floats]:
        row = [*metafeatures(self.recognise(signal)), len(signal) / self.sample_rate]
        return {"asr-meta": np.array([row], np.float32)}


def metafeatures(pieces: list[list[Hypothesis]]) -> tuple[float, int, int]:
    """Confidence, hypotheses (in the most doubtful piece) and words; all 0 without speech."""
    if not pieces:
        return 0.0, 0, 0
    best = [n_best[0] for n_best in pieces]
    log_probability = sum(hypothesis.log_probability for hypothesis in best)
    tokens = sum(hypothesis.tokens for hypothesis in best)
    hypotheses = max(count_competitive(n_best) for n_best in pieces)
    words = sum(len(hypothesis.words) for hypothesis in best)
    return math.exp(log_probability / tokens), hypotheses, words


def count_competitive(n_best: list[Hypothesis]) -> int:
    """The beam is always full, so only wordings that come near the likeliest one count."""
    top = max(hypothesis.log_probability for hypothesis in n_best)
    wordings: dict[tuple[str, ...], float] = defaultdict(float)
    for hypothesis in n_best:
        wordings[hypothesis.words] += math.exp(hypothesis.log_probability - top)
    least = COMPETITIVE * max(wordings.values())
    return len([probability for probability in wordings.values() if probability >= least])
