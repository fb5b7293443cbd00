"""A cell: what it trains on, searches and predicts, and where its result is kept."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.files import atomic
from eartune.features.cache import Store
from eartune.features.extraction import Features, given_features
from eartune.features.sets import output_name
from eartune.models.evaluation.results import Evaluation
from eartune.models.provenance import versions
from eartune.search.experiments.tuning import Arrays, Done, Held, Job, Predict, Winner
from eartune.search.study.corpora import Folds
from eartune.search.study.plan import Plan, digest
from eartune.search.study.space import Space


@dataclass(frozen=True, eq=False)
class Cell:
    """Corpora are numbered as in the plan."""

    facts: dict[str, Any]
    """Its place in the grid, as columns of the result table."""
    space: Space
    training: Mapping[int, Folds]
    held: Mapping[int, Indices]
    target: str | None = None
    conclude: Callable[[Job, Winner], Arrays] = field(default=Predict())
    """Its `repr` is part of the cell's identity."""

    @property
    def name(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.facts.items())

    @property
    def size(self) -> int:
        return sum(len(folds[0][0]) for folds in self.training.values())


Results = Mapping[Cell, Done]


def evaluation(plan: Plan, cell: Cell, done: Done, index: int, part: str = "held") -> Evaluation:
    """A cell's predictions for one corpus's `held` or `dev` examples, beside their labels."""
    corpus = plan.corpora[index]
    if part == "held":
        rows = cell.held[index]
    else:
        rows = np.concatenate([dev for _, dev in cell.training[index]])
    return Evaluation(corpus.take(rows), plan.classes, done.arrays[f"{part}/{corpus.name}"])


def job_of(plan: Plan, cell: Cell, features: Sequence[Features]) -> Job:
    materials = [
        plan.material(plan.corpora[index], features[index], folds)
        for index, folds in cell.training.items()
    ]
    held = {
        plan.corpora[index].name: Held(
            features[index].take(rows),
            None if index in cell.training else features[index].take(plan.splits[index].train),
        )
        for index, rows in cell.held.items()
    }
    problem, study = replace(plan.problem(materials), target=cell.target), plan.study
    # Only predictions can be averaged.
    ensemble = study.ensemble_size(len(cell.space.features), len(materials[0].folds))
    settings = study.trials, study.seed, study.prune, held, cell.conclude
    return Job(
        problem, cell.space, *settings, ensemble if isinstance(cell.conclude, Predict) else 1
    )


@dataclass(frozen=True)
class Shelf:
    """Finished cells, each under a digest of all that determines it."""

    plan: Plan

    def key(self, cell: Cell) -> str:
        plan, space = self.plan, cell.space
        rows = [part for folds in cell.training.values() for fold in folds for part in fold]
        rows += cell.held.values()
        rows += [plan.splits[index].train for index in cell.held if index not in cell.training]
        settings = [
            plan.study.model_dump(include={"metric", "trials", "seed", "prune", "ensemble"}),
            [plan.classes, sorted(plan.select or ()), plan.frontend.table, self._versions],
            [self._extractors.get(name) for name in space.sets],
            [list(space.features.items()), space.describe(defaults=True)],
            [cell.target, repr(cell.conclude)],
            [[self._corpora[index] for index in own] for own in (cell.training, cell.held)],
            [hashlib.sha256(part.astype(np.int64).tobytes()).hexdigest() for part in rows],
        ]
        return digest([json.dumps(settings, sort_keys=True)])

    def get(self, key: str) -> Done | None:
        if not self._path(key).exists():
            return None
        with np.load(self._path(key)) as stored:
            about = json.loads(stored["about"].item())
            arrays = {name: stored[f"arr_{at}"] for at, name in enumerate(about["arrays"])}
        return Done(**about | {"arrays": arrays})

    def put(self, key: str, done: Done) -> None:
        about = json.dumps(vars(done) | {"arrays": list(done.arrays)})
        with atomic(self._path(key)) as temporary:
            np.savez(temporary, *done.arrays.values(), about=about)

    def _path(self, key: str) -> Path:
        return self.plan.home.path / "experiments" / "cells" / f"{key}.npz"

    @cached_property
    def _versions(self) -> dict[str, str]:
        return versions()

    @cached_property
    def _extractors(self) -> dict[str, str]:
        """The cache names a set's folder by its extractor's settings and version."""
        frontend = self.plan.frontend
        return {
            name: Store.of(frontend.extractor(name), output_name(name)).folder.name
            for name in frontend.audio_sets
        }

    @cached_property
    def _corpora(self) -> list[str]:
        return [self._content(corpus) for corpus in self.plan.corpora]

    def _content(self, corpus: Corpus) -> str:
        columns = corpus.examples[["key", "label", "group", "clip_keys", "texts"]]
        content = hashlib.sha256(f"{corpus.name}\0{columns.to_json()}".encode())
        for (rows,) in given_features(corpus, self.plan.frontend).values():
            content.update(rows.vectors(np.arange(len(rows))).tobytes())
        return content.hexdigest()
