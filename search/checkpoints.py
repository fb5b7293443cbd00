"""The checkpoints of a study's best trials, each a Classifier for every corpus."""

import importlib.metadata
import os
import shutil
from collections.abc import Collection
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eartune.data_io.corpus import PARTS, Corpus, Indices
from eartune.models.classifier import Classifier, Record
from eartune.models.storage import save_classifier
from eartune.search.deployment.provenance import feature_versions
from eartune.search.home import file_name
from eartune.search.plan import Plan
from eartune.search.space import Recipe
from eartune.search.trial import Outcome, trial_seed

LIBRARIES = ("eartune", "opensmile", "scikit-learn", "keras", "tensorflow", "optuna", "numpy")


@cache
def versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in LIBRARIES}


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
        """For each corpus, what the records of all trials share."""
        plan = self._plan
        heard = {
            corpus.name: corpus.examples.iloc[np.concatenate([split.train, split.dev])]
            for corpus, split in zip(plan.corpora, plan.splits, strict=True)
        }
        shared = {
            "task": plan.study.task,
            "study": plan.study.model_dump(mode="json", exclude_defaults=True),
            "home": str(plan.home.path),
            "metric": plan.study.metric,
            "folds": plan.fold_count,
            "heard_groups": {name: sorted(set(own["group"]) - {""}) for name, own in heard.items()},
            "heard_keys": sorted({key for own in heard.values() for key in own["key"]}),
        }
        facts = {}
        for corpus, split, folds in zip(plan.corpora, plan.splits, plan.folds, strict=True):
            parts = {part: corpus.examples["group"].iloc[getattr(split, part)] for part in PARTS}
            facts[corpus.name] = shared | {
                "corpus": corpus.name,
                "unit": corpus.unit,
                "versions": versions() | feature_versions(corpus, plan.frontend),
                "speaker_dependent": split.speaker_dependent,
                "examples": {part: len(groups) for part, groups in parts.items()},
                "groups": {part: sorted(set(groups) - {""}) for part, groups in parts.items()},
                "dev_examples": identities(corpus, np.concatenate([dev for _, dev in folds])),
                "test_examples": identities(corpus, split.test),
            }
        return facts


def identities(corpus: Corpus, rows: Indices | slice = slice(None)) -> list[tuple[str, str]]:
    """Each example's key and speaker, by which it is found again in an edited manifest."""
    return list(corpus.examples[["key", "group"]].iloc[rows].itertuples(index=False, name=None))
