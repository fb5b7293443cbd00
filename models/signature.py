"""The columns that a trained model needs in its input, and those of its answers."""

from dataclasses import dataclass
from itertools import chain
from typing import Self

from eartune.features.sets import FROM_WORDS
from eartune.models.classifier import Classifier
from eartune.models.provenance import own_columns

MOST_LISTED = 10


@dataclass(frozen=True)
class Columns:
    """What a model needs in each row."""

    audio: list[str]
    text: list[str]
    numbers: dict[str, list[str]]
    """By feature set."""

    @classmethod
    def of(cls, classifier: Classifier) -> Self:
        frontend = classifier.frontend
        numbers = own_columns(classifier)
        if "table" in frontend.sets:
            numbers["table"] = list(frontend.table)
        needs_audio = any(name not in numbers for name in frontend.audio_sets)
        needs_text = any(name in FROM_WORDS for name in frontend.sets)
        return cls(
            audio=_for_each_side("audio", frontend.sides) if needs_audio else [],
            text=_for_each_side("text", frontend.sides) if needs_text else [],
            numbers=numbers,
        )

    @property
    def names(self) -> list[str]:
        return list(chain(self.audio, self.text, *self.numbers.values()))

    @property
    def is_audio_alone(self) -> bool:
        """Whether one clip is all that the model needs."""
        return self.names == ["audio"]

    def listed(self, *, audio: str = "audio") -> str:
        """The first few names for a message, with another word for the audio if one is given."""
        return ", ".join(audio if name == "audio" else name for name in self.names[:MOST_LISTED])


def _for_each_side(name: str, sides: int) -> list[str]:
    if sides == 1:
        return [name]
    return [f"{name}_{side}" for side in range(1, sides + 1)]


def may_abstain(classifier: Classifier) -> bool:
    """Whether the model looks for speech, and leaves its answer empty where it finds none."""
    frontend = classifier.frontend
    given = own_columns(classifier)
    return any(frontend.extractor(name).trim for name in frontend.audio_sets if name not in given)


def warning_header(classifier: Classifier) -> str | None:
    """The header of the model's warnings, or None if it never gives any."""
    if classifier.familiarity is None and not may_abstain(classifier):
        return None
    header = "warning"
    while header in classifier.task.columns:
        header += "_"
    return header


def output_columns(classifier: Classifier) -> dict[str, type]:
    """The header and the type of each column of the model's answers."""
    columns = dict(classifier.task.columns)
    if header := warning_header(classifier):
        columns[header] = str
    return columns


def decision_headers(classifier: Classifier) -> tuple[str, str]:
    """The headers of a decision's name and of its number of clips, unlike any of the answer's."""
    taken = {*classifier.task.columns, warning_header(classifier)}
    headers = []
    for header in (str(classifier.record.decide_by), "clips"):
        while header in taken:
            header += "_"
        taken.add(header)
        headers.append(header)
    return headers[0], headers[1]
