"""One version of a registered model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from eartune.models.cost import Cost, cost_fields
from eartune.search.registry.uses import Use, latest_test_score, logged_uses

CHAMPION = "champion"
# Two versions' dev scores can be compared only if these tags agree.
TERMS = {
    "kind": "another kind of target",
    "dev_examples": "other dev examples",
    "classes": "other classes or targets",
    "metric": "another metric",
    "decide_by": "another unit of decision",
    "folds": "other folds",
}


def advice_on_general(name: str) -> str:
    """When to use the general model of this name."""
    return (
        f"On audio from none of the study's corpora, use {name}; `eartune adapt` fits it to a new "
        "setting. Its dev score is on left-out corpora."
    )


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
    def merit(self) -> float:
        """The dev score, negated if need be so that more is always better."""
        return -self.dev if self.tags.get("better") == "lower" else self.dev

    @property
    def cost(self) -> Cost | None:
        """Its latency and size, features included. Release 0.1.0 measured neither."""
        if "latency" not in self.tags:
            return None
        return Cost(float(self.tags["latency"]), float(self.tags["megabytes"]))

    @property
    def is_refit(self) -> bool:
        """Whether it was trained again on train and dev. Its dev score dates from before that."""
        return self.tags.get("refit") == "true"

    @property
    def is_general(self) -> bool:
        """Whether it is a study's model for audio from none of its corpora."""
        return self.tags.get("general") == "true"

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
        # Release 0.1.0 knew only classes, and had no tag for the kind.
        tags = {"kind": "classification", **self.tags}
        return {tag: tags.get(tag, "") for tag in TERMS}

    @property
    def uses(self) -> list[Use]:
        """Each time that it was scored on test data."""
        return logged_uses(self.tags)

    def is_made_of(self, identity: str) -> bool:
        """Whether it is the original version of the winner with this `checkpoint` tag."""
        return self.tags["checkpoint"] == identity and not self.is_copy

    def to_dict(self) -> dict[str, Any]:
        """The version as `eartune models --json` shows it."""
        fields = ("name", "version", "champion", "aliases", "dev", "run_id", "speaker_dependent")
        tags = ("metric", "model", "features", "study", "trial")
        shown = {field: getattr(self, field) for field in fields}
        shown |= {tag: self.tags.get(tag) for tag in tags}
        shown |= {"kind": self.terms["kind"], "decide_by": self.terms["decide_by"] or None}
        shown |= {"refit": self.is_refit, "general": self.is_general, **cost_fields(self.cost)}
        shown["test"] = latest_test_score(self.tags)
        shown["test_uses"] = [asdict(use) for use in self.uses]
        return shown | {"damage": self.damage or None}

    def to_row(self) -> dict[str, Any]:
        """The version as a row of a flat table."""
        return self.to_dict() | {"aliases": " ".join(self.aliases), "test_uses": len(self.uses)}
