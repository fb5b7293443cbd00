"""The study file's keys for a corpus of overlaps."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

# Past these, a value was meant as milliseconds.
LONGEST_CONTEXT = 10.0
LONGEST_FIRST = 30.0


class Context(BaseModel):
    """Seconds kept around an overlap: `{before: 0.2, after: 0.3}`, `[0.2, 0.3]` or one for both."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    before: float = Field(default=0.2, ge=0, le=LONGEST_CONTEXT)
    after: float = Field(default=0.3, ge=0, le=LONGEST_CONTEXT)

    @model_validator(mode="before")
    @classmethod
    def _name_the_sides(cls, given: object) -> object:
        if isinstance(given, str | int | float):
            return {"before": given, "after": given}
        if isinstance(given, list | tuple):
            if len(given) != 2:
                raise ValueError("expected two numbers: the seconds before and after an overlap")
            return {"before": given[0], "after": given[1]}
        return given


class OverlapOptions(BaseModel):
    """Where a dialogue corpus is, and how an overlap is cut out of its dialogue."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    overlaps: Path | None = None
    """dialogue, start, end, overlapper, overlappee, label, and optionally split."""
    words: Path | None = None
    """dialogue, speaker, start, end, word."""
    recordings: Path | None = None
    """dialogue, speaker, file, and optionally channel and offset."""
    context: Context = Context()
    snap: bool = True
    """Move an overlap's edges to those of the words that lie mostly inside it."""
    first: float | None = Field(default=None, gt=0, le=LONGEST_FIRST)
    """Use only what has been heard this many seconds after the onset, as a live system must."""
    channels: Literal["role", "channel"] = "role"
    """Put the overlapper first, or keep the speakers in the order of their channels."""
