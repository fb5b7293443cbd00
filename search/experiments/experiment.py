"""What a kind of experiment provides, and what the kinds share."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Indices
from eartune.data_io.errors import InputError, suggestion
from eartune.features.parameters import Domain, Range
from eartune.models.evaluation.results import Evaluation
from eartune.search.experiments.cells import UNSEEN_PARTS, Cell, Results, evaluation
from eartune.search.experiments.drawing import Axis
from eartune.search.experiments.drawing import Row as Row
from eartune.search.experiments.options import Options
from eartune.search.report.page import Plot, Table
from eartune.search.storage.home import file_name
from eartune.search.study.corpora import guard_folds
from eartune.search.study.plan import Plan
from eartune.search.study.space import Space

PAPER_MIXUP_K = 2


@dataclass(frozen=True)
class Findings:
    rows: list[Row]
    method: str
    plots: Sequence[Plot]
    tables: Sequence[Table] = ()
    """Beside the one of `rows`."""
    notes: Sequence[str] = ()


class Experiment(ABC):
    """Making one lays out its cells, and so finds what is wrong before any work starts."""

    takes: ClassVar[tuple[str, ...]]
    """The fields of `Options` that it reads."""
    cells: Sequence[Cell]

    def __init__(self, plan: Plan, options: Options) -> None:
        self.plan = plan
        self.options = options
        self.names = [corpus.name for corpus in plan.corpora]
        self.metric = plan.study.metric
        self.title = plan.task.metrics[self.metric].title
        self.axis = Axis(self.metric, self.title)
        self.cells = list(self.lay_out())
        for cell in self.cells:
            guard_folds(plan.corpora, plan.splits, cell.training, cell.held)

    @abstractmethod
    def lay_out(self) -> Iterable[Cell]: ...

    @abstractmethod
    def findings(self, results: Results) -> Findings: ...

    def trained_rows(self) -> list[Indices]:
        """For each corpus, the rows that some cell trains or tunes on."""
        is_used = [np.zeros(len(corpus), np.bool_) for corpus in self.plan.corpora]
        for cell in self.cells:
            for index, folds in cell.training.items():
                is_used[index][np.concatenate(folds[0])] = True
        return list(map(np.flatnonzero, is_used))

    def stem(self, index: int) -> str:
        """A corpus's name as part of a file's, which no other corpus shares in any letter case."""
        name = self.names[index]
        alike = sum(other.casefold() == name.casefold() for other in self.names)
        return name if alike == 1 and re.fullmatch(r"[\w-]{1,40}", name, re.A) else file_name(name)

    def targets(self) -> list[int]:
        """The target corpus, or else all."""
        target = self.options.target or self.plan.study.target
        return [self.names.index(name) for name in among("target", [target or ""], self.names)]


def among(what: str, asked: Sequence[str], known: Sequence[str]) -> list[str]:
    """The known names that are asked for, in any letter case; all, if none is."""
    spellings = {name.casefold(): name for name in known} | {name: name for name in known}
    found = set()
    for name in filter(None, asked):
        spelling = spellings.get(name, spellings.get(name.casefold()))
        if spelling is None:
            hint = suggestion(name, known) or f" (there are {', '.join(known)})"
            raise InputError(f"there is no {what} {name}{hint}")
        found.add(spelling)
    return [name for name in known if name in found or not found]


def scores(scored: Evaluation) -> Row:
    """The columns that every result table has: the counts, and each score with its limits."""
    return without_nan(scored.to_row())


def without_nan(row: Mapping[Any, Any]) -> Row:
    """The row with None for each undefined figure, since JSON has no NaN."""
    return {name: None if pd.isna(value) else value for name, value in row.items()}


def notes_on(plan: Plan, index: int, scored: Evaluation, part: str = "") -> list[str]:
    """For a scored part of the corpus's own split."""
    scored = replace(scored, speaker_dependent=plan.splits[index].speaker_dependent)
    return [f"{scored.corpus.name}{part}: {note}" for note in scored.notes]


def choices(results: Results) -> Table:
    rows = [
        cell.facts | {"dev": result.dev, "seconds": result.seconds} | result.params
        for cell, result in results.items()
    ]
    return Table("cells", rows, "What each cell chose on its own training speakers")


def predictions(plan: Plan, results: Results) -> pd.DataFrame:
    """A row for each example that each cell predicted, after the cell's place in the grid."""
    tables = []
    for cell, result in results.items():
        for index in cell.held:
            table = evaluation(plan, cell, result, index).prediction_table()
            for part in UNSEEN_PARTS if index in cell.adapting else ():
                unseen = evaluation(plan, cell, result, index, part)
                answers = unseen.task.answers(unseen.predictions).add_prefix(f"{part}_")
                table = table.rename(columns={name: f"p({name})" for name in answers})
                table = table.join(answers)
            place = cell.facts | {"corpus": plan.corpora[index].name}
            table = table.rename(columns={name: f"p({name})" for name in place})
            tables.append(pd.DataFrame(place, index=table.index).join(table))
    return pd.concat(tables, ignore_index=True)


def warnings_of(results: Results) -> list[str]:
    """A note for each warning that the cells' winners gave, with how many gave it."""
    counts = Counter(result.warning for result in results.values() if result.warning)
    return [f"In {count} of {len(results)} cells: {text}." for text, count in counts.items()]


def with_domain(space: Space, name: str, change: Callable[[Domain], Domain]) -> Space:
    """The space with one parameter's domain changed, and only the families that have it."""
    models = [model for model in space.features if name in space.domains(model)]
    if not models:
        families = " or ".join(space.features)
        raise InputError(f"this experiment varies `{name}`, which is no parameter of {families}")
    stated: dict[str, Mapping[str, Domain]] = {
        model: {**space.stated[model], name: change(space.domains(model)[name])} for model in models
    }
    features = {model: space.features[model] for model in models}
    return replace(space, features=features, stated=stated)


def can_mix(space: Space) -> bool:
    """Whether any of the space's families can train with mixup."""
    return any("mixup_k" in space.domains(model) for model in space.features)


def with_mixup(space: Space, mixup: bool) -> Space:
    """With mixup, `mixup_k` keeps its values above 0; if it has none, it takes the paper's.

    A family that has no mixup, such as `ridge`, is searched only in the space without it.
    """

    def positive(domain: Domain) -> Domain:
        if isinstance(domain, Range):
            return replace(domain, low=max(domain.low, 1))
        return tuple(k for k in domain if k) or (PAPER_MIXUP_K,)

    if mixup:
        return with_domain(space, "mixup_k", positive)
    if not can_mix(space):
        return space
    unmixed = with_domain(space, "mixup_k", lambda _: (0,))
    return replace(space, stated={**space.stated, **unmixed.stated})
