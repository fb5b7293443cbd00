"""The log of a version's uses of test data, which is kept in the version's tags."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

TAG_PREFIX = "test_use."
TEST_PART = "test part"


@dataclass(frozen=True)
class Use:
    """One time that a version was scored on examples that were held out from its search."""

    time: str
    """In UTC, as ISO 8601."""
    command: str
    """`evaluate`, `compare` or `report`."""
    data: str
    """`TEST_PART` for all of the version's own test part. Otherwise it says what was scored."""
    n: int
    metric: str
    scores: dict[str, float]
    """By the names of the metrics."""
    conditions: list[dict[str, Any]] = field(default_factory=list)
    """The table of `evaluate --conditions`, if that was asked for."""

    @property
    def score(self) -> float | None:
        """The score by the study's metric, unless that was undefined on these examples."""
        return self.scores.get(self.metric)

    @property
    def name(self) -> str:
        """Its time, without the characters that a tag's key or a file's name cannot have."""
        return self.time.replace(":", "-")

    @property
    def tag(self) -> tuple[str, str]:
        """Its key and value. Each use has a key of its own, so two at once cannot lose either."""
        return TAG_PREFIX + self.name, json.dumps(asdict(self))


def logged_uses(tags: Mapping[str, str]) -> list[Use]:
    """The uses in a version's tags, oldest first."""
    return [Use(**json.loads(tags[key])) for key in sorted(tags) if key.startswith(TAG_PREFIX)]


def latest_test_score(tags: Mapping[str, str]) -> float | None:
    """The version's latest score on all of its own test part, if it has had one."""
    scores = [use.score for use in logged_uses(tags) if use.data == TEST_PART]
    return scores[-1] if scores else None
