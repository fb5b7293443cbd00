"""A tracker for searches on permuted labels, whose trials are of no interest one by one."""

from collections.abc import Mapping
from typing import Any, Self

from eartune.search.tracking.runs import Tracker


class Unlogged(Tracker):
    """Makes no run. A run for each of a thousand cells would take longer than their training."""

    def __init__(self) -> None:
        self.run_id = "unlogged"
        self.is_resumed = False

    def nested(self, name: str, tags: Mapping[str, str], earlier: Any = None) -> Self:
        return self

    def children(self, condition: str = "") -> list[Any]:
        return []

    def start(self, name: str, tags: Mapping[str, Any]) -> str:
        return self.run_id

    def log(self, run_id: str, metrics: Any = (), params: Any = None, tags: Any = None) -> None:
        pass

    def end(self, run_id: str, status: str = "FINISHED") -> None:
        pass
