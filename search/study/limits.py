"""A study's `limits` key: what its winner may cost once it is deployed."""

from dataclasses import asdict

from pydantic import BaseModel, ConfigDict, Field

from eartune.models.cost import Cost


class Limits(BaseModel):
    """The most that a registered model may cost. A limit that is not given does not apply.

    >>> limits = Limits(megabytes=100)
    >>> limits.allow(Cost(latency=2.0, megabytes=60)), limits.allow(Cost(megabytes=101))
    (True, False)
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    latency: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Seconds on one core for a second of audio, features included."""
    megabytes: float | None = Field(default=None, gt=0, allow_inf_nan=False)

    @property
    def given(self) -> dict[str, float]:
        """The limits that apply, by name."""
        return self.model_dump(exclude_none=True)

    def allow(self, cost: Cost | None) -> bool:
        """Whether a model is known to be within the limits. None is a cost never measured."""
        if cost is None:
            return not self.given
        return self.share_used(cost) <= 1

    def share_used(self, cost: Cost) -> float:
        """The cost as a share of the limit that it comes nearest to, or breaks the most."""
        amounts = asdict(cost)
        return max((amounts[name] / limit for name, limit in self.given.items()), default=0)

    def __str__(self) -> str:
        return ", ".join(f"{name}: {limit:g}" for name, limit in self.given.items())


NO_LIMITS = Limits()
