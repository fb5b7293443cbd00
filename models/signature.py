"""The columns that a trained model needs in each row of its input."""

from dataclasses import dataclass
from typing import Self

from eartune.features.sets import FROM_WORDS
from eartune.models.classifier import Classifier
from eartune.models.provenance import own_columns


@dataclass(frozen=True)
class Columns:
    """What a model needs in each row."""

    audio: list[str]
    text: list[str]
    numbers: dict[str, list[str]]
    """By feature set."""

    @classmethod
    def of(cls, classifier: Classifier) -> Self:
        frontend, numbers = classifier.frontend, own_columns(classifier)
        if "table" in frontend.sets:
            numbers["table"] = list(frontend.table)
        sides = [""] if frontend.sides == 1 else [f"_{at + 1}" for at in range(frontend.sides)]
        hears = any(name not in numbers for name in frontend.audio_sets)
        reads = any(name in FROM_WORDS for name in frontend.sets)
        audio, text = ([f"{kind}{side}" for side in sides] for kind in ("audio", "text"))
        return cls(audio if hears else [], text if reads else [], numbers)

    @property
    def names(self) -> list[str]:
        return [*self.audio, *self.text, *(one for own in self.numbers.values() for one in own)]
