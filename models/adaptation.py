"""Normalising a trained model for recordings other than those of its own corpus."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.extraction import Features
from eartune.features.sets import Frontend
from eartune.models.member import Member
from eartune.models.search_data import SearchData
from eartune.models.tasks.task import OutOfFold, Task


def pooled_members(by_corpus: Sequence[Sequence[Member]]) -> list[Member]:
    return list(by_corpus[0])


def adapted_members(
    members: Sequence[Member], unlabelled: Features, frontend: Frontend
) -> list[Member]:
    """The members, each normalised on these examples of a new setting."""
    return [
        replace(
            member,
            preprocessor=member.preprocessor.normalised_on(unlabelled, frontend, member.params),
        )
        for member in members
    ]


def general_task(data: SearchData, predictions: Sequence[Floats]) -> Task:
    """The task with thresholds or intervals from the dev predictions of all corpora together."""
    dev_targets = []
    dev_predictions = []
    units = []
    trained = []
    first_unit = 0
    for corpus, predicted in zip(data.corpora, predictions, strict=True):
        is_original = np.isin(corpus.dev, corpus.originals)
        rows = corpus.dev[is_original]
        dev_targets.append(corpus.labels[rows])
        dev_predictions.append(predicted[is_original])
        trained_units = corpus.units_of(corpus.trained)
        trained.append(data.task.pool_targets(corpus.labels[corpus.trained], trained_units))
        if corpus.units is not None:
            units.append(corpus.units[rows] + first_unit)
            first_unit += int(corpus.units.max()) + 1
    dev = OutOfFold(
        np.concatenate(dev_targets),
        np.concatenate(dev_predictions),
        np.concatenate(units) if units else None,
    )
    return data.task.fitted(dev, np.concatenate(trained), data.threshold)
