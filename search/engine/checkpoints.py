"""The checkpoints of a study's best trials, each a Classifier for every corpus."""

import os
import shutil
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from eartune.models.classifier import Classifier
from eartune.models.recipe import Recipe
from eartune.models.record import Record
from eartune.models.storage import save_classifier
from eartune.models.trial import Outcome, trial_seed
from eartune.search.storage.home import file_name
from eartune.search.study.plan import Plan
from eartune.search.study.records import shared_facts


class Checkpoints:
    def __init__(self, plan: Plan, study_id: str) -> None:
        self._plan = plan
        # Studies in two databases may have one name.
        self._folder = plan.home.path / "checkpoints" / file_name(f"{plan.study.name} {study_id}")

    def folder(self, trial: int, corpus: str) -> Path:
        return self._folder / str(trial) / file_name(corpus)

    def save(self, trial: int, recipe: Recipe, outcome: Outcome) -> None:
        """All at once or not at all."""
        plan, partial = self._plan, self._folder / "partial"
        for folder in (partial, self._folder / str(trial)):
            shutil.rmtree(folder, ignore_errors=True)
        for name, facts in self._facts.items():
            record = Record(
                **facts,
                trial=trial,
                seed=trial_seed(plan.study.seed, trial),
                params=recipe.flat(),
                dev=outcome.scores[name],
            )
            frontend, members = plan.frontend.only(recipe.features), outcome.members[name]
            classifier = Classifier(
                plan.classes, frontend, members, record, outcome.probabilities[name]
            )
            save_classifier(classifier, partial / file_name(name))
        for path in partial.glob("*/*"):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        partial.rename(self._folder / str(trial))

    def keep_only(self, trials: Collection[int]) -> None:
        for folder in self._folder.glob("*"):
            if folder.name not in map(str, trials):
                shutil.rmtree(folder, ignore_errors=True)

    @cached_property
    def _facts(self) -> dict[str, dict[str, Any]]:
        return shared_facts(self._plan)
