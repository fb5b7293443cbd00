"""Where a trained model came from."""

from typing import Any

from pydantic import BaseModel

from eartune.models.evaluation.scores import Metric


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
