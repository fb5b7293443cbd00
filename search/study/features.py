"""The features that a study needs: those of its corpora, and of their degraded copies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Indices
from eartune.features.augmentation.copies import Augmentation
from eartune.features.extraction import Copies, Extraction, Features
from eartune.models.search_data import TrainingSet
from eartune.models.tasks.decisions import decision_units
from eartune.search.study.corpora import Folds
from eartune.search.study.plan import Plan


@dataclass(frozen=True)
class CorpusFeatures:
    """What was extracted for one corpus."""

    clean: Features
    """With a row for each example."""
    copied_rows: Indices
    """The examples that have copies, in ascending order."""
    copies: Mapping[Augmentation, Features]
    """Each with a row for each of `copied_rows`."""

    def copy(self, augmentation: Augmentation, rows: Indices) -> Features:
        return self.copies[augmentation].take(self.copied_rows.searchsorted(rows))


class StudyExtraction(Extraction):
    """Only examples that may be trained on get copies."""

    def __init__(self, plan: Plan, trained_rows: Sequence[Indices] | None = None) -> None:
        """`trained_rows` are by default each corpus's train and dev parts."""
        trained_rows = trained_rows or [split.train_and_dev for split in plan.splits]
        self._copied_rows = [np.unique(rows) for rows in trained_rows]
        self._augmentations = [copy for copies in plan.augmentations.values() for copy in copies]
        if plan.dev_augmentation:
            self._augmentations.append(plan.dev_augmentation)
        copies = [
            Copies(corpus.take(rows), augmentation)
            for corpus, rows in zip(plan.corpora, self._copied_rows, strict=True)
            for augmentation in self._augmentations
            if len(rows)
        ]
        super().__init__([*plan.corpora, *copies], plan.frontend)

    def by_corpus(self, features: Sequence[Features]) -> list[CorpusFeatures]:
        """Sort what `finish` returned."""
        count = len(self._copied_rows)
        copies: Iterator[Features] = iter(features[count:])
        return [
            CorpusFeatures(
                clean, rows, {kind: next(copies) for kind in self._augmentations if len(rows)}
            )
            for clean, rows in zip(features[:count], self._copied_rows, strict=True)
        ]


def training_set(plan: Plan, index: int, features: CorpusFeatures, folds: Folds) -> TrainingSet:
    """Just those examples of the plan's corpus of this number that the folds name."""
    corpus = plan.corpora[index]
    rows = pd.unique(np.concatenate([part for fold in folds for part in fold]))
    place = np.empty(len(corpus), np.intp)
    place[rows] = np.arange(len(rows))
    speakers = corpus.examples["key" if corpus.unit == "example" else "group"].iloc[rows]
    units = decision_units(corpus.take(rows))
    soft_labels = plan.task.soft_targets(corpus)
    examples = TrainingSet(
        corpus.name,
        features.clean.take(rows),
        plan.task.targets(corpus)[rows],
        pd.factorize(speakers, sort=True)[0],
        [(place[train], place[dev]) for train, dev in folds],
        copies={
            kinds: [features.copy(augmentation, rows) for augmentation in augmentations]
            for kinds, augmentations in plan.augmentations.items()
        },
        units=units,
        soft_labels=None if soft_labels is None else soft_labels[rows],
    )
    if plan.dev_augmentation:
        return examples.also_scored_on(features.copy(plan.dev_augmentation, rows))
    return examples


def training_sets(plan: Plan, features: Sequence[CorpusFeatures]) -> list[TrainingSet]:
    """What a study's trials are given of each corpus."""
    return [
        training_set(plan, index, features[index], folds) for index, folds in enumerate(plan.folds)
    ]
