"""A classifier as several fold models, each with the dev examples that it is judged on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.extraction import Features
from eartune.models.classifier import Classifier
from eartune.models.cross_fitting import PARTS
from eartune.models.explanation.scales import on_open_scale, outputs_of_answer, spread_of
from eartune.models.member import Member, mean_predictions
from eartune.models.tasks.task import Task


class Fold(NamedTuple):
    members: Sequence[Member]
    examples: Indices
    """The examples on which these members are judged."""


@dataclass(frozen=True)
class HeldOutModel:
    """A classifier's fold models, with the features of its dev examples."""

    classifier: Classifier
    features: Features
    predictions: Floats
    """The predictions behind the dev score, with a row for each dev example."""
    folds: Sequence[Fold]
    answer: Indices | None = None
    """Where the folds are judged on one new clip, the outputs that make up its answer."""

    @property
    def task(self) -> Task:
        return self.classifier.task

    @cached_property
    def spread(self) -> Floats:
        """The standard deviation of each output on dev, which makes the outputs comparable."""
        return spread_of(self.predictions)

    @property
    def output_names(self) -> list[str]:
        """The name of each output that is explained."""
        if self.answer is None:
            return list(self.task.names)
        return [self.task.names[output] for output in self.answer.tolist()]

    def answer_change(self, before: Floats, after: Floats) -> Floats:
        """How the clip's answer moves between two predictions, in standard deviations on dev.

        A confident probability hardly moves at all, so the change is taken in log-odds.
        """
        change = on_open_scale(after, self.task) - on_open_scale(before, self.task)
        return (change / spread_of(on_open_scale(self.predictions, self.task)))[:, self.answer]

    def contribution(self, fold: Fold, features: Features, sets: Collection[str]) -> Floats:
        """What those of the fold's members that read any of `sets` add to its predictions.

        The other members need not run to tell what a change in those sets does.
        """
        readers = [
            member for member in fold.members if not set(sets).isdisjoint(member.preprocessor.sets)
        ]
        share = _total_share(readers) / _total_share(fold.members)
        return share * mean_predictions(readers, features, self.task)

    def judged_on(self, clip: Features) -> Self:
        """With every fold judged on this one new example, which comes after the dev examples."""
        position = np.array([len(self.features)])
        folds = [Fold(fold.members, position) for fold in self.folds]
        features = Features.concatenate([self.features, clip])
        answer = outputs_of_answer(self.classifier.probabilities(clip), self.task)
        return replace(self, features=features, folds=folds, answer=answer)


def held_out_model(
    classifier: Classifier, features: Features, places: Indices, speakers: Indices
) -> HeldOutModel:
    """Divide a classifier and some of its dev examples into folds.

    Args:
        classifier: A trained model.
        features: The features of those examples.
        places: Their positions in the record's `dev_examples`.
        speakers: A number for each one's speaker.
    """
    predictions = classifier.dev_probabilities[places]
    record = classifier.record
    if record.folds == 1 or has_seen_dev(classifier):
        # There is only one model, which is judged on one part of the speakers after another.
        members_by_fold = [classifier.members] * PARTS
        fold_of_example = _parts(speakers)
    elif record.dev_folds is None:
        # A model of format 1 lists each trial's members fold by fold, but stores no folds.
        members_by_fold = [classifier.members[fold :: record.folds] for fold in range(record.folds)]
        fold_of_example = _matching_folds(members_by_fold, features, predictions, classifier.task)
    else:
        members_by_fold = [_without_fold(classifier, fold) for fold in range(record.folds)]
        fold_of_example = np.array(record.dev_folds)[places]
    folds = [
        Fold(members_by_fold[fold], np.flatnonzero(fold_of_example == fold))
        for fold in np.unique(fold_of_example)
    ]
    return HeldOutModel(classifier, features, predictions, folds)


def has_seen_dev(classifier: Classifier) -> bool:
    """Whether any member was trained on all the dev examples, as happens with `refit`."""
    if classifier.record.refit:
        return True
    if classifier.record.dev_folds is None:
        return False
    return any(member.fold is None and not member.fold_weights for member in classifier.members)


def _without_fold(classifier: Classifier, fold: int) -> list[Member]:
    """A member of each trial that was not trained on this fold, with the trial's whole share."""
    members = []
    for member in classifier.members:
        if member.fold_weights:
            members.append(replace(member, weights=member.fold_weights[fold]))
        elif member.fold == fold:
            members.append(replace(member, share=member.share * classifier.record.folds))
    return members


def _matching_folds(
    members_by_fold: Sequence[Sequence[Member]], features: Features, stored: Floats, task: Task
) -> Indices:
    """For each example, the fold whose members gave its stored prediction."""
    distances = [
        np.abs(mean_predictions(members, features, task) - stored).sum(axis=1)
        for members in members_by_fold
    ]
    return np.argmin(distances, axis=0)


def _parts(speakers: Indices) -> Indices:
    """A part for each example. The examples of a lone speaker are divided among the parts."""
    if len(np.unique(speakers)) == 1:
        return np.arange(len(speakers)) % PARTS
    return speakers % PARTS


def _total_share(members: Sequence[Member]) -> float:
    return sum(member.share for member in members)
