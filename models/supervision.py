"""Watching a running trial: keeping its curve, and stopping it when it falls behind or is late."""

import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from eartune.models.family import Epoch
from eartune.models.pruning import Point, Pruner

OUT_OF_TIME = "the study's time ran out"


class Stopped(Exception):
    """The trial is not to be finished. The message says why, unless it was for its scores."""


@dataclass(frozen=True)
class Supervision:
    """The terms on which a trial runs."""

    pruner: Pruner = field(default_factory=Pruner)
    seconds: float = math.inf
    """How long it may take."""
    log: Path | None = None
    """A file to which each point of the curve is appended as it comes, for live curves."""


class Supervisor:
    """Follows one trial, and raises `Stopped` to end it."""

    def __init__(self, terms: Supervision) -> None:
        self.curve: list[Point] = []
        self._terms = terms
        self._started = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def record(self, fold: int, epoch: Epoch) -> None:
        point = Point(fold, epoch.work, epoch.score, epoch.loss, epoch.learning_rate)
        self.curve.append(point)
        if self._terms.log:
            with self._terms.log.open("a") as file:
                file.write(json.dumps(point) + "\n")

    def before_next_epoch(self) -> None:
        if self._terms.pruner.after_epoch(self.curve):
            raise Stopped
        self._check_time()

    def before_next_fold(self) -> None:
        if self._terms.pruner.after_fold(self.curve):
            raise Stopped
        self._check_time()

    def _check_time(self) -> None:
        if self.seconds > self._terms.seconds:
            raise Stopped(OUT_OF_TIME)


def read_curve(log: Path) -> list[Point]:
    """The points that a running trial has written so far."""
    whole_lines = log.read_text().split("\n")[:-1] if log.exists() else []
    curve = []
    # A trial that loses its worker starts again. It may leave a line unfinished, and it then
    # repeats its points.
    with suppress(ValueError):
        for line in dict.fromkeys(whole_lines):
            curve.append(Point(*json.loads(line)))
    return curve
