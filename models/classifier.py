"""The Classifier: all that is needed to go from examples to probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from eartune.data_io.corpus import Floats
from eartune.features.extraction import Features
from eartune.features.sets import Frontend
from eartune.models.evaluation.scores import Metric
from eartune.models.member import Member


class Record(BaseModel):
    """Where a classifier came from, and what it must not be evaluated on."""

    corpus: str
    task: str
    study: dict[str, Any]
    """The study's settings, with absolute paths."""
    home: str
    """Where the home then was, by which those paths are found after a project has moved."""
    trial: int
    seed: int
    params: dict[str, Any]
    partners: dict[int, dict[str, Any]] = {}
    """In an ensemble, the other trials and their parameters."""
    metric: Metric
    dev: float
    folds: int
    unit: str
    speaker_dependent: bool
    examples: dict[str, int]
    """How many each part of the corpus has."""
    groups: dict[str, list[str]]
    """The speakers, or dialogues, of each part."""
    versions: dict[str, str]
    heard_groups: dict[str, list[str]]
    """For every corpus of the study, the speakers trained or tuned on."""
    heard_keys: list[str]
    dev_examples: list[tuple[str, str]]
    """The key and speaker of each dev example, in the order of `dev_probabilities`."""
    test_examples: list[tuple[str, str]]


@dataclass(frozen=True, repr=False)
class Classifier:
    classes: Sequence[str]
    frontend: Frontend
    members: Sequence[Member]
    record: Record
    dev_probabilities: Floats
    """With folds, each comes from the one member that was not trained on that example."""

    def probabilities(self, features: Features) -> Floats:
        return mean_probabilities(self.members, features)


def mean_probabilities(members: Sequence[Member], features: Features) -> Floats:
    return np.mean([member.probabilities(features) for member in members], axis=0)
