"""What a search has shown, in the few sentences with which it ends."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import optuna

from eartune.features.parameters import Domain, Range, Value
from eartune.search.engine.placement import is_number, place
from eartune.search.engine.search import Search
from eartune.search.engine.trial_store import Trial, ranked
from eartune.search.report.importance import LEAST_TRIALS, importances
from eartune.search.report.noise import Rival, compared_groups, rivals
from eartune.search.study.settings import KEPT_CHECKPOINTS
from eartune.search.study.space import Space

NAMED = 3
"""A sentence names at most this many parameters. The JSON has them all."""
NOTABLE_SHARE = 0.15
EDGE_SHARE = 0.1
"""A value in this share of a range, at either end, is at its edge."""
LEAST_ORDERED_CHOICES = 3
FEW_SPEAKERS = 4


@dataclass(frozen=True)
class Edge:
    """A value of the best trial beyond which the space may hold better ones."""

    parameter: str
    value: float
    side: Literal["low", "high"]
    bound: float


@dataclass(frozen=True)
class Summary:
    """What a search has shown. Printing it gives the sentences with which `search` ends."""

    searched: list[str]
    """The parameters that the space does not fix."""
    importance: dict[str, float]
    """Each parameter's share in setting the best trials apart, pruned trials counted as worst."""
    families: dict[str, float]
    """The best dev score of each family, best first."""
    untried: dict[str, list[Value]]
    """For each list of choices, those that no trial tried."""
    edges: list[Edge]
    rivals: list[Rival]
    """The runners-up, each beside the best trial."""
    speakers: int
    """How many dev speakers, or groups of them, the rivals' margins rest on."""
    scores: tuple[float, float]
    """The lowest and the highest dev score."""
    has_pruned: bool
    """Whether any trial was pruned for its scores."""
    has_ranges: bool
    """Whether any of the best trial's values was drawn from a range."""

    def to_dict(self) -> dict[str, Any]:
        """As `eartune search --json` prints it."""
        return {
            "importance": self.importance,
            "families": self.families,
            "untried": self.untried,
            "edges": [asdict(edge) for edge in self.edges],
            "rivals": [asdict(rival) | {"differs": rival.differs} for rival in self.rivals],
            "text": self.sentences(),
        }

    def sentences(self) -> list[str]:
        """One for each finding."""
        findings = [self._on_importance, self._on_families, self._on_untried, self._on_edges]
        sentences = [finding() for finding in findings] if self.searched else []
        return list(filter(None, [*sentences, self._on_noise()]))

    def __str__(self) -> str:
        return "\n".join(self.sentences())

    def _on_importance(self) -> str:
        low, high = self.scores
        spread = f"the scores run from {low:.3f} to {high:.3f}"
        if len(self.searched) == 1:
            return f"Only {self.searched[0]} was searched, and {spread}."
        # Shares add up to one even where the scores differ only by chance.
        margins = [rival.margin for rival in self.rivals]
        if margins and not self.has_pruned and high - low <= statistics.median(margins):
            return f"No parameter mattered beyond noise: {spread}."
        notable = [
            f"{name} ({share:.0%})"
            for name, share in self.importance.items()
            if share >= NOTABLE_SHARE
        ]
        if notable:
            return f"What mattered most: {', '.join(notable[:NAMED])}."
        if len(self.importance) < len(self.searched):
            return "There are too few trials to tell which parameters mattered."
        return "No parameter mattered much more than the others."

    def _on_families(self) -> str:
        if len(self.families) < 2:
            return ""
        scores = ", ".join(f"{family} {score:.3f}" for family, score in self.families.items())
        return f"Best of each family: {scores}."

    def _on_untried(self) -> str:
        if not self.untried:
            return "Every listed choice was tried."
        items = [
            f"{name}={_some([_shown(value) for value in values], ', ', 'others')}"
            for name, values in self.untried.items()
        ]
        return f"Never tried: {_some(items, '; ', 'more parameters')}."

    def _on_edges(self) -> str:
        if not self.edges:
            return "The best trial lies at the edge of no range." if self.has_ranges else ""
        items = [
            f"{edge.parameter}={_shown(edge.value)} ({edge.side} is {_shown(edge.bound)})"
            for edge in self.edges
        ]
        return (
            f"The best trial lies at the edge of a range: {_some(items, '; ', 'more')}. "
            "A wider range may do better."
        )

    def _on_noise(self) -> str:
        if not self.rivals:
            return ""
        close = [rival for rival in self.rivals if not rival.differs]
        if not close:
            return "The best trial beats each runner-up by more than noise."
        widest = max(close, key=lambda rival: rival.gap)
        numbers = ", ".join(str(rival.trial) for rival in close)
        subject = f"Trial {numbers} is" if len(close) == 1 else f"Trials {numbers} are"
        if widest.gap == 0:
            return f"{subject} level with the best, so the choice among them is within noise."
        if self.speakers <= FEW_SPEAKERS:
            return (
                f"{subject} within noise of the best. Dev has only {self.speakers} speakers, "
                "so noise hides all but large gaps."
            )
        return (
            f"{subject} within noise of the best "
            f"(trial {widest.trial} is {widest.gap:.3f} ± {widest.margin:.3f} behind)."
        )


def summarise(study: optuna.Study, search: Search, space: Space, known: Sequence[Trial]) -> Summary:
    """The summary of a search that has a winner. `known` are an earlier study's trials."""
    order = ranked(search.eligible)
    trials = [trial for trial in (*known, *search.trials) if trial.is_informative]
    domains: dict[str, Domain] = {}
    tried: dict[str, list[Value]] = defaultdict(list)
    for trial in trials:
        placement = place(space, trial.params)
        for name, value in placement.searched.items():
            domains[name] = placement.domains[name]
            tried[name].append(value)

    shares = importances(study, search.trials) if len(domains) > 1 else {}
    # A family's own parameters are drawn in only some trials, which may be too few to judge by.
    importance = {name: shares[name] for name in shares if len(tried[name]) >= LEAST_TRIALS}
    best = place(space, order[0].params).searched
    families: dict[str, float] = {}
    for trial in order:
        assert trial.dev is not None
        families.setdefault(trial.params["model"], trial.dev)
    # The best trial's own parameters come first, since they are the ones to explore further.
    names = dict.fromkeys([*best, *domains])
    untried = {name: _untried(domains[name], tried[name]) for name in names}
    scores = [trial.dev for trial in trials if trial.dev is not None]
    return Summary(
        searched=list(domains),
        importance=importance,
        families=families,
        untried={name: values for name, values in untried.items() if values},
        edges=list(
            _edges(order, space, importance if len(domains) > 1 else dict.fromkeys(best, 1))
        ),
        rivals=rivals(order[:KEPT_CHECKPOINTS], search.checkpoints, search.data),
        speakers=compared_groups(search.data),
        scores=(min(scores), max(scores)),
        has_pruned=any(trial.state == "pruned" for trial in trials),
        has_ranges=any(isinstance(domains[name], Range) for name in best),
    )


def _untried(domain: Domain, tried: Sequence[Value]) -> list[Value]:
    return [] if isinstance(domain, Range) else [value for value in domain if value not in tried]


def _edges(order: Sequence[Trial], space: Space, importance: Mapping[str, float]) -> Iterator[Edge]:
    """Most values of a short list are at its ends, so a list counts only if it mattered."""
    best, *tied = (place(space, trial.params) for trial in order if trial.dev == order[0].dev)
    for name, value in best.searched.items():
        domain = best.domains[name]
        if not isinstance(domain, Range) and importance.get(name, 0) < NOTABLE_SHARE:
            continue
        edge = _edge(name, value, domain)
        if edge is None:
            continue
        # If a value further in does as well, there is no sign of a gain beyond the edge.
        others = [_edge(name, other.values[name], domain) for other in tied if name in other.values]
        if all(other and other.side == edge.side for other in others):
            yield edge


def _edge(name: str, value: Any, domain: Any) -> Edge | None:
    if isinstance(domain, Range):
        low, high = domain.low, domain.high
        scale = math.log if domain.log else float
        position = (scale(value) - scale(low)) / (scale(high) - scale(low))
        is_low, is_high = position <= EDGE_SHARE, position >= 1 - EDGE_SHARE
    elif len(domain) >= LEAST_ORDERED_CHOICES and all(map(is_number, domain)):
        low, high = min(domain), max(domain)
        is_low, is_high = value == low, value == high
    else:
        return None
    # No built-in parameter can go below zero.
    if is_low and low != 0:
        return Edge(name, value, "low", low)
    return Edge(name, value, "high", high) if is_high else None


def _some(items: Sequence[str], separator: str, rest: str) -> str:
    """The first few items, and how many there are besides. One more is shown, not counted."""
    if len(items) <= NAMED + 1:
        return separator.join(items)
    return f"{separator.join(items[:NAMED])}{separator}and {len(items) - NAMED} {rest}"


def _shown(value: Value) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
