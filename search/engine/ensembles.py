"""Which trials keep their checkpoints, and which make up the model that a study registers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eartune.data_io.corpus import Indices
from eartune.models.classifier import Classifier
from eartune.models.evaluation.scores import score
from eartune.search.engine.trial_store import Trial, ranked
from eartune.search.study.settings import KEPT_CHECKPOINTS


def keepers(trials: list[Trial]) -> list[Trial]:
    """The top trials, and each corpus's best."""
    best = [*ranked(trials)[:KEPT_CHECKPOINTS], *(own[0] for own in _by_corpus(trials).values())]
    return list({trial.number: trial for trial in best}.values())


def winners(trials: list[Trial], count: int) -> dict[str, list[Trial]]:
    """For each corpus, the `count` kept trials that score best on it."""
    return {corpus: own[:count] for corpus, own in _by_corpus(keepers(trials)).items()}


def _by_corpus(trials: list[Trial]) -> dict[str, list[Trial]]:
    order = ranked(trials)
    corpora = list(order[0].scores or ()) if order else []
    if len(corpora) == 1:
        return {corpora[0]: order}

    def standing(trial: Trial, corpus: str) -> float:
        # Less what the choice of epoch adds, where families compete.
        return (trial.scores or {})[corpus] + (trial.value or 0) - (trial.dev or 0)

    return {name: sorted(order, key=lambda trial: -standing(trial, name)) for name in corpora}


def ensemble(classifiers: Sequence[Classifier], truth: Indices) -> Classifier:
    """The mean of one study's classifiers, scored on the mean of their stored dev predictions,
    none of which comes from a member that was fitted on that example."""
    first, *others = classifiers
    probabilities = np.mean([own.dev_probabilities for own in classifiers], axis=0)
    sets = {name: at for own in classifiers for name, at in own.frontend.sets.items()}
    changes = {
        "dev": score(first.record.metric, truth, probabilities),
        "partners": {own.record.trial: own.record.params for own in others},
    }
    return replace(
        first,
        frontend=first.frontend.model_copy(update={"sets": sets}),
        members=[member for own in classifiers for member in own.members],
        record=first.record.model_copy(update=changes),
        dev_probabilities=probabilities,
    )
