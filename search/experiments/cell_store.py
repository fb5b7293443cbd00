"""Where cells are kept in the home: the results of finished ones, and the trials of the rest."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from eartune.data_io.corpus import Corpus
from eartune.data_io.files import atomic
from eartune.features.cache import Store
from eartune.features.extraction import given_features
from eartune.features.plugins import code_digest
from eartune.features.sets import output_name
from eartune.models.family import find_family
from eartune.models.provenance import versions
from eartune.search.engine.trial_store import TrialStore
from eartune.search.experiments.cells import Cell, CellResult
from eartune.search.study.plan import Plan, digest

FORMAT = 2
"""A cell of format 1 lacks its thresholds, and its predictions as deployed."""
STUDY_KEYS = {"metric", "trials", "time", "seed", "prune", "ensemble", "threshold", "positive"}
"""The keys of a study that bear on a cell, apart from its data and its space."""


class CellStore:
    """Each cell is kept under a digest of all that determines it."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._folder = plan.home.path / "experiments" / "cells"

    def key(self, cell: Cell) -> str:
        plan = self._plan
        space = cell.space
        rows = [part for folds in cell.training.values() for fold in folds for part in fold]
        rows += cell.held.values()
        rows += [part for folds in cell.adapting.values() for fold in folds for part in fold]
        settings = {
            "study": plan.study.model_dump(mode="json", include=STUDY_KEYS),
            "task": [plan.task.kind, plan.classes],
            "format": FORMAT,
            "columns": [sorted(plan.select or ()), plan.frontend.table],
            "copies": plan.copy_settings,
            "libraries": versions(),
            "extractors": [self._extractors.get(name) for name in space.sets],
            "families": [code_digest(type(find_family(name))) for name in space.features],
            "space": [list(space.features.items()), space.describe(defaults=True), space.portfolio],
            "ending": [cell.target, repr(cell.conclude)],
            "training": [self._corpora[index] for index in cell.training],
            "held": [self._corpora[index] for index in cell.held],
            "rows": [hashlib.sha256(part.astype(np.int64).tobytes()).hexdigest() for part in rows],
        }
        return digest([json.dumps(settings, sort_keys=True)])

    def result(self, key: str) -> CellResult | None:
        """The result of a finished cell."""
        if not self._result_path(key).exists():
            return None
        with np.load(self._result_path(key)) as stored:
            fields = json.loads(stored["about"].item())
            arrays = {name: stored[f"arr_{place}"] for place, name in enumerate(fields["arrays"])}
        return CellResult(**fields | {"arrays": arrays})

    def save_result(self, key: str, result: CellResult) -> None:
        about = json.dumps(vars(result) | {"arrays": list(result.arrays)})
        with atomic(self._result_path(key)) as temporary:
            np.savez(temporary, *result.arrays.values(), about=about)

    def trials(self, experiment: str, key: str) -> TrialStore:
        """An unfinished cell's trials. A journal is far quicker to write than a database."""
        path = self._journal_path(experiment, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            # A full disk may have left half a line.
            with path.open("rb+") as journal:
                journal.truncate(journal.read().rfind(b"\n") + 1)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        return TrialStore(JournalStorage(JournalFileBackend(str(path), cast(Any, _NoLock()))), key)

    def forget_trials(self, experiment: str, key: str) -> None:
        """MLflow keeps the trials of a cell that has ended."""
        self._journal_path(experiment, key).unlink(missing_ok=True)

    def _result_path(self, key: str) -> Path:
        return self._folder / f"{key}.npz"

    def _journal_path(self, experiment: str, key: str) -> Path:
        return self._folder / f"{key}-{experiment}.journal"

    @cached_property
    def _extractors(self) -> dict[str, str]:
        """The cache names a set's folder by its extractor's settings, version and code."""
        frontend = self._plan.frontend
        return {
            name: Store.of(frontend.extractor(name), output_name(name)).folder.name
            for name in frontend.audio_sets
        }

    @cached_property
    def _corpora(self) -> list[str]:
        return [self._content(corpus) for corpus in self._plan.corpora]

    def _content(self, corpus: Corpus) -> str:
        columns = corpus.examples[["key", "label", "group", "decision", "clip_keys", "texts"]]
        content = hashlib.sha256(f"{corpus.name}\0{columns.to_json()}".encode())
        content.update(corpus.targets.to_numpy(np.float32).tobytes())
        for (rows,) in given_features(corpus, self._plan.frontend).values():
            content.update(rows.vectors(np.arange(len(rows))).tobytes())
        return content.hexdigest()


class _NoLock:
    """The experiment's lock already keeps others out, and Optuna's own would outlive a kill."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass
