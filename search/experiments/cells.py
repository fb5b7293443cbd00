"""A cell of an experiment: what it trains on, searches and predicts, and what it comes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eartune.data_io.corpus import Indices
from eartune.models.evaluation.kinds import evaluation_of
from eartune.models.evaluation.results import Evaluation
from eartune.models.search_data import SearchData
from eartune.search.experiments.conclusions import Arrays, Conclude, HeldOut, Predict
from eartune.search.study.corpora import Folds
from eartune.search.study.features import CorpusFeatures, training_set
from eartune.search.study.plan import Plan
from eartune.search.study.space import Space


@dataclass(frozen=True, eq=False)
class Cell:
    """One search of an experiment. Corpora are numbered as in the plan."""

    facts: dict[str, Any]
    """Its place in the grid, as columns of the result table."""
    space: Space
    training: Mapping[int, Folds]
    held: Mapping[int, Indices]
    """The rows of each corpus that it predicts."""
    target: str | None = None
    conclude: Conclude = field(default=Predict())
    """Its `repr` is part of the cell's identity."""

    @property
    def name(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.facts.items())

    @property
    def size(self) -> int:
        """How many examples its first fold trains on."""
        return sum(len(folds[0][0]) for folds in self.training.values())

    def search_data(self, plan: Plan, features: Sequence[CorpusFeatures]) -> SearchData:
        """What the cell's trials are given."""
        corpora = [
            training_set(plan, index, features[index], folds)
            for index, folds in self.training.items()
        ]
        return replace(plan.search_data(corpora), target=self.target)

    def held_out(self, plan: Plan, features: Sequence[CorpusFeatures]) -> dict[str, HeldOut]:
        """What the cell's winner is given, by corpus."""
        held_out = {}
        for index, rows in self.held.items():
            is_seen = index in self.training
            unlabelled = None if is_seen else features[index].clean.take(plan.splits[index].train)
            held_out[plan.corpora[index].name] = HeldOut(
                features[index].clean.take(rows), unlabelled
            )
        return held_out


@dataclass(frozen=True)
class CellResult:
    """What a cell came to."""

    params: dict[str, Any]
    """Those of its winner's first trial."""
    dev: float
    seconds: float
    """Spent by its trials, on all workers together."""
    arrays: Arrays
    warning: str = ""


Results = Mapping[Cell, CellResult]


def evaluation(
    plan: Plan, cell: Cell, result: CellResult, index: int, part: str = "held"
) -> Evaluation:
    """A cell's predictions for one corpus's `held` or `dev` examples, beside their labels."""
    corpus = plan.corpora[index]
    if part == "held":
        rows = cell.held[index]
    else:
        rows = np.concatenate([dev for _, dev in cell.training[index]])
    predictions = result.arrays[f"{part}/{corpus.name}"]
    return evaluation_of(plan.task, corpus.take(rows), predictions, metric=plan.study.metric)
