"""Where a trained model came from."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from eartune.data_io.checks.findings import Finding


class Record(BaseModel):
    """Where a classifier came from, and what it must not be evaluated on.

    A field's default is what holds for the models of release 0.1.0, which lack it.
    """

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
    metric: str
    dev: float
    folds: int
    unit: str
    speaker_dependent: bool
    split_together: bool = False
    """Whether what the study's corpora share was kept on one side of every split."""
    decide_by: str | None = None
    """The column whose clips are pooled into one decision, such as `speaker`."""
    general: bool = False
    """Whether it is the study's model for unknown audio. `corpus` is then the study's first."""
    adapted_on: int = 0
    """From how many unlabelled examples `adapt` took its normalisation, if it was adapted."""
    refit: bool = False
    """Whether it was trained again on train and dev, after `dev` and its predictions were made."""
    findings: list[Finding] = []
    """What the checks found in the corpus."""
    examples: dict[str, int]
    """How many each part of the corpus has."""
    groups: dict[str, list[str]]
    """The speakers, or dialogues, of each part."""
    versions: dict[str, str]
    used_groups: dict[str, list[str]] = Field(
        validation_alias=AliasChoices("used_groups", "heard_groups")
    )
    """For every corpus of the study, the speakers that were trained or tuned on."""
    used_keys: list[str] = Field(validation_alias=AliasChoices("used_keys", "heard_keys"))
    """The keys of the examples that were trained or tuned on, in any corpus."""
    used_rows: list[str] | None = None
    """For tables, the fingerprints of those examples, which do not depend on their speakers."""
    dev_examples: list[tuple[str, str]]
    """The key and speaker of each dev example, in the order of `dev_probabilities`."""
    dev_folds: list[int] | None = None
    """The fold of each of `dev_examples`."""
    test_examples: list[tuple[str, str]]
