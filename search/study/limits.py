"""A study's `limits` key: what its winner may cost once it is deployed."""

from pydantic import BaseModel, ConfigDict, Field


class Limits(BaseModel):
    """The most that a registered model may cost. A limit that is not given does not apply."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    latency: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Seconds on one core for a second of audio, features included."""
    megabytes: float | None = Field(None, gt=0, allow_inf_nan=False)
