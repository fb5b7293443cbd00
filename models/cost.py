"""What a model costs once it is deployed."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Cost:
    """The time and the space that a model needs, or a part of one.

    >>> print(Cost(latency=0.04, megabytes=57.5) + Cost(latency=0.001, megabytes=1.5))
    latency 0.041 s, 59 MB
    """

    latency: float = 0
    """CPU seconds for a second of audio. An example without audio counts as a second."""
    megabytes: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.latency + other.latency, self.megabytes + other.megabytes)

    def __str__(self) -> str:
        size = f"{self.megabytes:.0f}" if self.megabytes >= 100 else f"{self.megabytes:.3g}"
        return f"latency {self.latency:.3g} s, {size} MB"


def cost_fields(cost: Cost | None) -> dict[str, float | None]:
    """A cost as the keys of a JSON object, which are null if it was never measured."""
    return asdict(cost) if cost else dict.fromkeys(asdict(Cost()))
