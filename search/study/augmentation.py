"""A study's `augment` key, and the degraded copies of its corpora that follow from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from eartune.models.recipe import NO_AUGMENTATION, AugmentationKinds

DEFAULT_COPIES = 2
USUAL_KINDS = "noise+room+channel+level"


class Augment(BaseModel):
    """How a study's training audio is degraded."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kinds: AugmentationKinds = Field(USUAL_KINDS, validate_default=True)
    copies: int = Field(DEFAULT_COPIES, ge=1, le=20)
    """How many degraded copies of each clip are trained on."""
    noises: Path | None = None
    """A folder of the user's recordings of noise, in place of generated noise."""
    score: bool = False
    """Whether trials are scored on a degraded copy of each dev clip, as well as on the clip."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, given: Any) -> Any:
        """A list of kinds, `true` or `false` stands for the whole."""
        if isinstance(given, Mapping):
            return {str(key).strip().lower(): value for key, value in given.items()}
        word = str(given).strip().lower()
        if word in ("true", "yes", "on"):
            return {}
        return {"kinds": NO_AUGMENTATION if word in ("false", "no", "off") else given}
