"""Preparing a fold for a model: fitting its preprocessing, and applying that to train and dev."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from eartune.data_io.corpus import Indices
from eartune.features.extraction import Features
from eartune.features.preprocessing import Preprocessor, fit_preprocessors, preprocessing_parameters
from eartune.models.family import TrainingData
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData


class PreparedFold(NamedTuple):
    preprocessors: Sequence[Preprocessor]
    """One for each corpus, fitted on the fold's training examples."""
    data: TrainingData


# Trials with the same features and preprocessing share a fold, and what was worked out from it.
_prepared = LRUCache[object, PreparedFold](maxsize=10)


def prepare_fold(data: SearchData, recipe: Recipe, fold: int | None) -> PreparedFold:
    """One fold or, for None, all together: every training example and every dev example."""
    settings = {name: recipe.params[name] for name in preprocessing_parameters(recipe.features)}
    key = (data.token, fold, recipe.features, recipe.params.get("augment"), *settings.items())
    if key in _prepared:
        return _prepared[key]
    if fold is None:
        train_rows = all_training_rows(data)
        dev_rows = [corpus.dev for corpus in data.corpora]
    else:
        train_rows = [corpus.folds[fold][0] for corpus in data.corpora]
        dev_rows = [corpus.folds[fold][1] for corpus in data.corpora]

    train, train_labels, dev, dev_labels = [], [], [], []
    for corpus, fitted, scored in zip(data.corpora, train_rows, dev_rows, strict=True):
        # A copy is trained on in just those folds that train on its source.
        versions = corpus.versions(recipe.params.get("augment"))
        train.append(Features.concatenate([version.take(fitted) for version in versions]))
        train_labels.append(np.concatenate([corpus.labels[fitted]] * len(versions)))
        dev.append(corpus.features.take(scored))
        dev_labels.append(corpus.labels[scored])
    preprocessors = fit_preprocessors(
        train, train_labels, recipe.features, data.frontend, settings, data.select
    )
    prepared = TrainingData(
        train=[apply(features) for apply, features in zip(preprocessors, train, strict=True)],
        labels=train_labels,
        dev=[apply(features) for apply, features in zip(preprocessors, dev, strict=True)],
        task=data.task,
        score=partial(data.merit, dev_labels),
        frontend=data.frontend.only(recipe.features),
    )
    _prepared[key] = PreparedFold(preprocessors, prepared)
    return _prepared[key]


def all_training_rows(data: SearchData) -> list[Indices]:
    """For each corpus, the examples that any fold trains on, each once."""
    return [
        np.unique(np.concatenate([train for train, _ in corpus.folds])) for corpus in data.corpora
    ]
