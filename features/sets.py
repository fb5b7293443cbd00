"""The feature sets by name, and the settings with which a study or a model extracts them."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from eartune.features.extractor import Extractor
from eartune.features.parameters import Parameter
from eartune.features.plugins import code_digest, find_class
from eartune.features.words import NGRAM_PARAMETERS, TOKEN_PARAMETERS

Kind = Literal["vectors", "frames", "tokens"]

EXTRACTORS = {
    "compare": "eartune.features.smile:Compare",
    "compare-lld": "eartune.features.smile:Compare",
    "egemaps": "eartune.features.smile:Egemaps",
    "egemaps-lld": "eartune.features.smile:Egemaps",
    "overlap-acoustic": "eartune.features.overlap_acoustic:OverlapAcoustic",
    "voice": "eartune.features.voice.extractor:Voice",
    "logmel": "eartune.features.signal:LogMel",
    "waveform": "eartune.features.signal:Waveform",
    "asr-meta": "eartune.features.whisper.recogniser:AsrMeta",
    "embeddings": "eartune.features.encoders.embeddings:Embeddings",
    "embeddings-frames": "eartune.features.encoders.embeddings:Embeddings",
    "embeddings-activations": "eartune.features.encoders.embeddings:Embeddings",
}
WITHOUT_AUDIO: dict[str, tuple[Kind, Mapping[str, Parameter]]] = {
    "table": ("vectors", {}),
    "ngrams": ("vectors", NGRAM_PARAMETERS),
    "tokens": ("tokens", TOKEN_PARAMETERS),
}
FROM_WORDS = ("ngrams", "tokens")
CODE_MARK = ", with code "


def extractor_class(feature_set: str) -> type[Extractor]:
    """The class that extracts a set from audio, given the set's name or `module:Class`."""
    known = {**dict.fromkeys(WITHOUT_AUDIO, ""), **EXTRACTORS}
    return find_class(feature_set, known, Extractor, "feature set")


def output_name(feature_set: str) -> str:
    """What its extractor calls a feature set; `module:Class` means that class's first."""
    if feature_set in EXTRACTORS:
        return feature_set
    return extractor_class(feature_set).outputs()[0]


def kind_of(feature_set: str) -> Kind:
    """Whether a set has one vector for each example, frames, or word numbers."""
    if feature_set in WITHOUT_AUDIO:
        return WITHOUT_AUDIO[feature_set][0]
    is_vector = output_name(feature_set) in extractor_class(feature_set).vectors
    return "vectors" if is_vector else "frames"


def parameters_of(feature_set: str) -> Mapping[str, Parameter]:
    """The searchable parameters that belong to a set."""
    if feature_set in WITHOUT_AUDIO:
        return WITHOUT_AUDIO[feature_set][1]
    return extractor_class(feature_set).parameters_of(output_name(feature_set))


def is_normalised(feature_set: str) -> bool:
    """Whether the set's values are scaled and clipped on their way to a model."""
    if feature_set in WITHOUT_AUDIO:
        return feature_set not in FROM_WORDS
    return output_name(feature_set) not in extractor_class(feature_set).raw


class Frontend(BaseModel):
    """How examples become features, before anything is fitted."""

    model_config = ConfigDict(frozen=True)

    sets: dict[str, dict[str, Any]]
    """Each feature set, with all the settings of its extractor."""
    table: tuple[str, ...] = ()
    """The columns of the `table` set."""
    sides: int = 1
    """Clips or texts to an example: two for an overlap."""

    @property
    def audio_sets(self) -> list[str]:
        return [name for name in self.sets if name not in WITHOUT_AUDIO]

    def extractor(self, feature_set: str) -> Extractor:
        """The set's extractor. A setting that came after these were stored has its old value."""
        extractor_type = extractor_class(feature_set)
        settings = extractor_type.as_stored(self.sets[feature_set])
        if self.sides > 1:
            # An overlap's clips keep their context, and their levels stay comparable.
            settings |= {"trim": False, "normalise_level": False}
        return extractor_type(**settings)

    def version(self, feature_set: str) -> str:
        """What a model records of the set's extractor: its version, and a user's code."""
        extractor = self.extractor(feature_set)
        if code := code_digest(type(extractor)):
            return f"{extractor.version()}{CODE_MARK}{code}"
        return extractor.version()

    def has_changed(self, feature_set: str, recorded: str) -> bool:
        """Whether the set's extractor differs from the one whose `version` was recorded."""
        if CODE_MARK in recorded:
            return recorded != self.version(feature_set)
        # Models of version 0.1.0 recorded no code.
        return recorded != self.extractor(feature_set).version()

    def names(self, feature_set: str) -> list[str]:
        """The name of each of a numeric set's columns, for one clip."""
        if feature_set == "table":
            return list(self.table)
        return self.extractor(feature_set).names(output_name(feature_set))

    def only(self, feature_sets: Iterable[str]) -> Self:
        """This front end with just these sets."""
        return self.model_copy(update={"sets": {name: self.sets[name] for name in feature_sets}})
