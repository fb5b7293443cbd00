"""The trained models of a search's best trials, and the dev predictions of its other trials."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.data_io.files import atomic
from eartune.models.classifier import Classifier
from eartune.models.outcome import Outcome
from eartune.models.recipe import Recipe
from eartune.models.record import Record
from eartune.models.storage import load_classifier, save_classifier
from eartune.models.trial import trial_seed
from eartune.search.storage.home import file_name
from eartune.search.study.plan import Plan
from eartune.search.study.records import shared_facts


class Checkpoints(ABC):
    """Where a search keeps what its trials have trained."""

    wanted: set[int]
    """The trials whose models are to be kept. The search replaces this set as it goes on."""

    def keep_only(self, trials: set[int]) -> None:
        self.wanted = trials
        self.drop_unwanted()

    @abstractmethod
    def save(self, trial: int, recipe: Recipe, outcome: Outcome) -> None:
        """Keep the trial's models, if they are wanted."""

    @abstractmethod
    def drop_unwanted(self) -> None: ...

    @abstractmethod
    def has(self, trial: int) -> bool:
        """Whether the trial's models are there, and whole."""

    @abstractmethod
    def predictions(self, trial: int) -> Sequence[Floats] | None:
        """The trial's dev predictions for each corpus, if they are known."""


class MemoryCheckpoints(Checkpoints):
    """For an experiment's cell, whose models are used once and never registered."""

    def __init__(self) -> None:
        self.outcomes: dict[int, Outcome] = {}
        self._predictions: dict[int, list[Floats]] = {}

    def save(self, trial: int, recipe: Recipe, outcome: Outcome) -> None:
        if outcome.trained:
            self._predictions[trial] = [model.predictions for model in outcome.trained.values()]
        if trial in self.wanted:
            self.outcomes[trial] = outcome

    def drop_unwanted(self) -> None:
        for trial in self.outcomes.keys() - self.wanted:
            del self.outcomes[trial]

    def has(self, trial: int) -> bool:
        return trial in self.outcomes

    def predictions(self, trial: int) -> Sequence[Floats] | None:
        return self._predictions.get(trial)


class FolderCheckpoints(Checkpoints):
    """A study's checkpoints in the home: for each kept trial, a Classifier for every corpus."""

    def __init__(self, plan: Plan, study_id: str) -> None:
        self.study_id = study_id
        self._plan = plan
        # Studies in two databases may have one name.
        name = file_name(f"{plan.study.name} {study_id}")
        self._folder = plan.home.path / "checkpoints" / name
        self._predictions_folder = plan.home.path / "predictions" / name

    def load(self, trial: int, corpus: str) -> Classifier:
        return load_classifier(self._folder / str(trial) / file_name(corpus))

    def save(self, trial: int, recipe: Recipe, outcome: Outcome) -> None:
        # An ensemble's score can allow for the choice among all trials only if it knows them all.
        if outcome.trained and self._plan.space.is_auto:
            with atomic(self._predictions_path(trial)) as temporary:
                np.savez(temporary, *(model.predictions for model in outcome.trained.values()))
        if trial in self.wanted:
            self._save_models(trial, recipe, outcome)

    def drop_unwanted(self) -> None:
        wanted = set(map(str, self.wanted))
        for folder in self._folder.glob("*"):
            if folder.name not in wanted:
                shutil.rmtree(folder, ignore_errors=True)

    def has(self, trial: int) -> bool:
        return self._classifiers(trial) is not None

    def predictions(self, trial: int) -> Sequence[Floats] | None:
        if self._predictions_path(trial).exists():
            with np.load(self._predictions_path(trial)) as stored:
                return list(stored.values())
        if classifiers := self._classifiers(trial):
            return [classifier.dev_probabilities for classifier in classifiers]
        return None

    def _classifiers(self, trial: int) -> list[Classifier] | None:
        try:
            return [self.load(trial, corpus.name) for corpus in self._plan.corpora]
        except InputError:  # The checkpoint is missing or damaged.
            return None

    def _save_models(self, trial: int, recipe: Recipe, outcome: Outcome) -> None:
        """The trial's folder appears whole or not at all."""
        plan = self._plan
        partial, whole = self._folder / "partial", self._folder / str(trial)
        for folder in (partial, whole):
            shutil.rmtree(folder, ignore_errors=True)
        assert outcome.scores is not None
        for corpus, (members, predictions, task) in outcome.trained.items():
            record = Record(
                **self._facts[corpus],
                trial=trial,
                seed=trial_seed(plan.study.seed, trial),
                params=recipe.flat(),
                dev=outcome.scores.by_corpus[corpus],
            )
            frontend = plan.frontend.only(recipe.features)
            classifier = Classifier(plan.classes, frontend, members, record, predictions)
            save_classifier(classifier.with_task(task), partial / file_name(corpus))
        for path in partial.glob("*/*"):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        partial.rename(whole)

    def _predictions_path(self, trial: int) -> Path:
        return self._predictions_folder / f"{trial}.npz"

    @cached_property
    def _facts(self) -> dict[str, dict[str, Any]]:
        return shared_facts(self._plan)
