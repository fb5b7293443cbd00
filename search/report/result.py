"""What `run_study` returns."""

from dataclasses import asdict, dataclass
from html import escape
from typing import Any

import pandas as pd

from eartune.search.engine.trial_store import Trial, best_first, count_states, ranked
from eartune.search.messages.listing import Listing
from eartune.search.registry.versions import Registered
from eartune.search.report.summary import Summary
from eartune.search.study.limits import Limits

LEADERS = 5


@dataclass(frozen=True, repr=False)
class Result:
    """What a search came to. A notebook shows its best trials and its summary.

    >>> result = run_study("svm.yaml", workers=1)
    >>> result.best.dev == max(trial.dev for trial in result.trials)
    True
    """

    study: str
    metric: str
    trials: Listing[Trial]
    """Every finished trial in the order of their numbers, those of earlier launches included."""
    registered: Listing[Registered]
    """A version for each corpus and, where there are several, the general model last."""
    extracted: int
    """How many examples missed the cache."""
    seconds: float
    summary: Summary
    """What mattered, what was never tried, and how sure the ranking is."""
    limits: Limits
    has_test_part: bool = True

    @property
    def leaders(self) -> list[Trial]:
        """The few trials with the best dev scores, of those within the study's limits."""
        return [trial for trial in ranked(self.trials) if self.limits.allow(trial.cost)][:LEADERS]

    @property
    def best(self) -> Trial:
        """The single trial with the best dev score, of those within the study's limits."""
        return self.leaders[0]

    @property
    def heading(self) -> str:
        """The line that introduces the leaders."""
        counts = ", ".join(f"{count} {state}" for state, count in count_states(self.trials).items())
        ranking = f"Best by {self.metric}"
        if self.limits.given:
            excluded = sum(1 for trial in ranked(self.trials) if not self.limits.allow(trial.cost))
            ranking += " within the limits"
            if excluded:
                ranking += f", which rule out {excluded}"
        return f"Study {self.study}: {counts} ({self.seconds:.0f} s). {ranking}:"

    def to_frame(self) -> pd.DataFrame:
        """The trials, best first, with a column for each parameter."""
        return Listing(best_first(self.trials)).to_frame()

    def to_dict(self) -> dict[str, Any]:
        """As `eartune search --json` prints it."""
        best = {key: getattr(self.best, key) for key in ("number", "params", "dev", "run_id")}
        return {
            "study": self.study,
            "metric": self.metric,
            "trials": count_states(self.trials),
            "best": best,
            "summary": self.summary.to_dict(),
            "registered": [asdict(version) for version in self.registered],
            "extracted": self.extracted,
            "seconds": self.seconds,
        }

    def __repr__(self) -> str:
        versions = [f"{version.name}/{version.version}" for version in self.registered]
        return f"Result({self.study!r}, best dev {self.best.dev:.3f}, registered {versions})"

    def _repr_html_(self) -> str:
        sentences = [*self.summary.sentences(), *map(str, self.registered)]
        paragraphs = "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences)
        return f"<p>{escape(self.heading)}</p>{Listing(self.leaders)._repr_html_()}{paragraphs}"
