"""A cell of an experiment: what it trains on, searches and predicts, and what it comes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Indices
from eartune.models.evaluation.kinds import evaluation_of
from eartune.models.evaluation.results import Evaluation
from eartune.models.search_data import SearchData
from eartune.models.tasks.kinds import restore_task
from eartune.search.experiments.conclusions import Adapting, Arrays, Conclude, HeldOut, Predict
from eartune.search.study.corpora import Folds
from eartune.search.study.features import CorpusFeatures, training_set
from eartune.search.study.plan import Plan
from eartune.search.study.space import Space

UNSEEN_PARTS = ("deployed", "adapted")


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
    adapting: Mapping[int, Folds] = field(default_factory=dict)
    """For each held corpus that it does not train on: rows to adapt to, without their labels, and
    the held rows that are predicted after that. Every held row is in one such pair."""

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
            clean = features[index].clean
            adapting = [
                Adapting(clean.take(unlabelled), pd.Index(rows).get_indexer(pd.Index(predicted)))
                for unlabelled, predicted in self.adapting.get(index, ())
            ]
            held_out[plan.corpora[index].name] = HeldOut(clean.take(rows), adapting)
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
    tasks: dict[str, dict[str, Any]]
    """For each corpus, the thresholds or intervals that were fitted on the cell's own speakers."""
    warning: str = ""


Results = Mapping[Cell, CellResult]


def evaluation(
    plan: Plan, cell: Cell, result: CellResult, index: int, part: str = "held"
) -> Evaluation:
    """A cell's predictions for one corpus, beside its labels.

    The `part` is `held` or `dev`. For an unseen corpus, `held` is predicted after normalisation by
    corpus, and the `UNSEEN_PARTS` have other predictions for the same examples.
    """
    corpus = plan.corpora[index]
    if part == "dev":
        rows = np.concatenate([dev for _, dev in cell.training[index]])
    else:
        rows = cell.held[index]
    task = restore_task(plan.classes, result.tasks[corpus.name])
    predictions = result.arrays[f"{part}/{corpus.name}"]
    return evaluation_of(task, corpus.take(rows), predictions, metric=plan.study.metric)
