"""Preparing a fold for a model: fitting its preprocessing, and applying that to train and dev."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from eartune.data_io.corpus import Floats
from eartune.features.extraction import Features
from eartune.features.preprocessing import Preprocessor, fit_preprocessors, preprocessing_parameters
from eartune.models.family import TrainingData
from eartune.models.recipe import Recipe
from eartune.models.scaling import standardised, unscaled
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
        train_rows = [corpus.trained for corpus in data.corpora]
        dev_rows = data.dev
    else:
        train_rows = [corpus.folds[fold][0] for corpus in data.corpora]
        dev_rows = [corpus.folds[fold][1] for corpus in data.corpora]

    train, dev, labels, units, soft_labels = [], [], [], [], []
    for corpus, fitted, scored in zip(data.corpora, train_rows, dev_rows, strict=True):
        # A copy is trained on in just those folds that train on its source.
        versions = corpus.versions(recipe.params.get("augment"))
        train.append(Features.concatenate([version.take(fitted) for version in versions]))
        dev.append(corpus.features.take(scored))
        sources = np.tile(fitted, len(versions))
        labels.append(corpus.labels[sources])
        units.append(corpus.units_of(sources))
        soft_labels.append(None if corpus.soft_labels is None else corpus.soft_labels[sources])
    scaling = data.task.scaling(np.concatenate(labels))
    labels = [standardised(targets, scaling) for targets in labels]
    preprocessors = fit_preprocessors(
        train, labels, recipe.features, data.frontend, settings, data.select
    )

    def score(predictions: Sequence[Floats]) -> float:
        return data.merit([unscaled(corpus, scaling) for corpus in predictions], dev_rows)

    prepared = TrainingData(
        train=[apply(features) for apply, features in zip(preprocessors, train, strict=True)],
        labels=labels,
        dev=[apply(features) for apply, features in zip(preprocessors, dev, strict=True)],
        task=data.task,
        score=score,
        frontend=data.frontend.only(recipe.features),
        units=units,
        soft_labels=soft_labels,
        scaling=scaling,
    )
    _prepared[key] = PreparedFold(preprocessors, prepared)
    return _prepared[key]
