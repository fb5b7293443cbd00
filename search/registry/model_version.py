"""One version of a registered model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

CHAMPION = "champion"
# Two versions' dev scores can be compared only if these tags agree.
TERMS = {"dev_examples": "dev examples", "classes": "classes", "metric": "metric", "folds": "folds"}


@dataclass(frozen=True)
class Version:
    """What the registry knows of a version. `eartune.load_model(version.reference)` loads it."""

    name: str
    """The registered model, `CORPUS.TASK`."""
    version: int
    aliases: list[str]
    run_id: str
    """The MLflow run of its trial, or of its study if it is an ensemble."""
    source: str
    """Where its files lie, or the version of which it is a copy."""
    tags: Mapping[str, str]
    dev: float
    """The dev score, without the gain that comes from picking a network's best epoch."""
    speaker_dependent: bool
    """Whether speakers of the dev examples were also trained on, which flatters the score."""
    damage: str = ""
    """Why it cannot be loaded, where that is known."""

    @property
    def reference(self) -> str:
        """`NAME/VERSION`, as commands take it."""
        return f"{self.name}/{self.version}"

    @property
    def champion(self) -> bool:
        """Whether the model's bare name stands for this version."""
        return CHAMPION in self.aliases

    @property
    def is_copy(self) -> bool:
        """Whether MLflow's "Promote model" made it from another version."""
        return self.source.startswith("models:/")

    @property
    def is_from_first_release(self) -> bool:
        """Whether release 0.1.0 registered it, with a flattered score and no checksum."""
        return self.tags.get("score") != "fair"

    @property
    def study_id(self) -> str:
        """The id of the study that made it."""
        return self.tags["checkpoint"].partition("/")[0]

    @property
    def trials(self) -> list[int]:
        """The numbers of its trials. An ensemble has several."""
        return [int(number) for number in self.tags["trial"].split("+")]

    @property
    def terms(self) -> dict[str, str]:
        """What it was scored on, and how."""
        return {tag: self.tags.get(tag, "") for tag in TERMS}

    def to_dict(self) -> dict[str, Any]:
        """The version as `eartune models --json` shows it."""
        fields = ("name", "version", "champion", "aliases", "dev", "run_id", "speaker_dependent")
        tags = ("metric", "model", "features", "study", "trial")
        shown = {field: getattr(self, field) for field in fields}
        shown |= {tag: self.tags.get(tag) for tag in tags}
        return shown | {"damage": self.damage or None}
