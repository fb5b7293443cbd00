"""Two models' evaluations of the same examples, and a verdict on their difference."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from eartune.models.evaluation.classes import ClassEvaluation
from eartune.models.evaluation.intervals import Interval, mcnemar_p
from eartune.models.evaluation.results import Evaluation, defined, notebook_html


@dataclass(frozen=True)
class Comparison:
    """Two models' evaluations of the same examples, in the same order.

    `eartune.compare` returns one. It judges both models by the metric of the first one's study.
    """

    first: Evaluation
    second: Evaluation
    names: tuple[str, str] = ("first", "second")
    """What the two models are called in tables."""
    part: str = "test"
    """Whether the examples are `dev` or `test` data."""

    @property
    def metric(self) -> str:
        """The name of the metric by which the models are judged."""
        return self.first.metric

    @property
    def metric_title(self) -> str:
        """That metric as a paper would print it."""
        return self.first.metric_title

    @cached_property
    def judged(self) -> tuple[Evaluation, Evaluation]:
        """Both evaluations, with `metric` as the metric of each."""
        return self.first, replace(self.second, metric=self.metric)

    @property
    def difference(self) -> float:
        """The first model's score minus the second's."""
        first, second = self.judged
        return first.score - second.score

    @cached_property
    def difference_ci(self) -> Interval | None:
        """The 95% interval of `difference`, or None for the reason in `why_no_interval`."""
        return self.first.difference_interval(self.second, self.metric)

    @property
    def why_no_interval(self) -> str | None:
        """Why `difference` has no interval, such as "only one speaker". None if it has one."""
        if self.difference_ci is not None:
            return None
        first, second = self.judged
        return first.why_no_interval or second.why_no_interval

    @property
    def mcnemar_p(self) -> float | None:
        """McNemar's exact p-value for equal accuracy, which takes the decisions as independent.

        It is None unless the models choose among classes.
        """
        if isinstance(self.first, ClassEvaluation) and isinstance(self.second, ClassEvaluation):
            return mcnemar_p(self.first.hits, self.second.hits)
        return None

    @property
    def verdict(self) -> str:
        """A sentence that says which model is better, if the interval shows that either is."""
        if self.difference_ci is None:
            return f"With {self.why_no_interval}, nothing can show which model is better."
        low, high = self.difference_ci
        if low <= 0 <= high:
            return "These examples do not show that either model is better."
        is_first_better = (low > 0) == self.first.higher_is_better
        return f"The {'first' if is_first_better else 'second'} model is better."

    @property
    def notes(self) -> list[str]:
        """What a reader should know about either evaluation, or about comparing them."""
        notes = list(dict.fromkeys([*self.first.notes, *self.second.notes]))
        if self.part == "dev":
            notes.append(
                "These are dev predictions, so the test part stays unused. Each search chose by "
                "them, which flatters both scores, and the longer search more."
            )
        if self.second.metric != self.metric:
            notes.append(
                f"The second model was chosen by {self.second.metric_title}, but both are judged "
                f"by the first one's metric, {self.metric_title}."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        """The figures and notes, as `eartune compare --json` prints them."""
        return {
            "models": list(self.names),
            "part": self.part,
            "metric": self.metric,
            "difference": defined(self.difference),
            "difference_ci": self.difference_ci,
            "mcnemar_p": self.mcnemar_p,
            "verdict": self.verdict,
            "notes": self.notes,
            "first": self.first.to_dict(),
            "second": self.second.to_dict(),
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for each `model` and for their difference, with the score, `low` and `high`."""
        rows = [
            (name, result.score, result.score_ci)
            for name, result in zip(self.names, self.judged, strict=True)
        ]
        rows.append(("difference", self.difference, self.difference_ci))
        cells = [(name, score, *(limits or (None, None))) for name, score, limits in rows]
        frame = pd.DataFrame(cells, columns=["model", self.metric, "low", "high"])
        return frame.astype({"low": float, "high": float})

    def _repr_html_(self) -> str:
        return notebook_html(self.first.heading, [self.to_frame()], [self.verdict, *self.notes])
