"""Which trials keep their checkpoints, and which of them make up a search's winner."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.models.blending import blend, choose_shares
from eartune.models.classifier import Classifier
from eartune.models.cross_fitting import Masks, Predictions, cross_fitted, masked
from eartune.models.member import Member
from eartune.models.search_data import SearchData, TrainingSet
from eartune.models.tasks.task import Task
from eartune.search.engine.checkpoints import Checkpoints
from eartune.search.engine.trial_store import Trial, ranked
from eartune.search.study.settings import KEPT_CHECKPOINTS

# A weaker model of another kind often adds more to an ensemble than a better one of the same kind.
KEPT_OF_EACH_KIND = 2


@dataclass(frozen=True)
class Winner:
    """The trials whose predictions are averaged, the one with the largest share first."""

    trials: Sequence[Trial]
    shares: Sequence[float]
    predictions: Mapping[str, Floats]
    """For each corpus's dev examples. They are the predictions behind `dev`."""
    dev: float

    def clean_predictions(self, corpus: TrainingSet) -> Floats:
        """The predictions for a corpus's dev examples, without those for degraded copies."""
        return self.predictions[corpus.name][np.isin(corpus.dev, corpus.originals)]

    def task(self, data: SearchData, corpus: TrainingSet) -> Task:
        """The task with the thresholds or intervals that suit this winner on a corpus."""
        return data.fitted_task(corpus, self.predictions[corpus.name])


def shortlist(trials: Iterable[Trial], *, is_auto: bool) -> list[Trial]:
    """The trials that may be part of a winner, best first.

    They are the top trials and each corpus's best. With `model: auto`, they also include the best
    of each family on each feature set.
    """
    order = ranked(trials)
    if not order:
        return []
    kept = {trial.number for trial in order[:KEPT_CHECKPOINTS]}
    kept.update(ranked(order, corpus)[0].number for corpus in order[0].scores or ())
    if is_auto:
        seen = Counter[tuple[str, str]]()
        for trial in order:
            kind = trial.params["model"], trial.params["features"]
            seen[kind] += 1
            if seen[kind] <= KEPT_OF_EACH_KIND:
                kept.add(trial.number)
    return [trial for trial in order if trial.number in kept]


def mean_of(candidates: Sequence[Trial], checkpoints: Checkpoints, data: SearchData) -> Winner:
    """These trials in equal shares, scored on the mean of their dev predictions."""
    options = list(_known_predictions(candidates, checkpoints).values())
    shares = [1 / len(candidates)] * len(candidates)
    mean = blend(options, shares)
    fair = [_objective(trial, data) for trial in candidates]
    # A checkpoint of format 1 holds the predictions of its best epoch. What they gain over the
    # trial's own score is subtracted. For a later checkpoint, that gain is zero.
    stored = [data.scores(option).dev for option in options]
    gain = float(np.mean(np.subtract(stored, fair)))
    dev = fair[0] if len(candidates) == 1 else data.scores(mean).dev - gain
    return Winner(candidates, shares, _by_corpus(data, mean), dev)


def best_blend_of(
    candidates: Sequence[Trial],
    trials: Sequence[Trial],
    checkpoints: Checkpoints,
    data: SearchData,
    *,
    most: int,
) -> Winner:
    """The blend of at most `most` candidates that is best on the out-of-fold predictions.

    Its score allows for all the choosing that led to it, from all of the search's `trials`.
    """
    known = _known_predictions(ranked(trials), checkpoints)
    shares = choose_shares(data, [known[trial.number] for trial in candidates], most=most)
    order = [place for place in np.argsort(np.negative(shares), kind="stable") if shares[place]]
    scored = _chosen_on_others(data, trials, known, most)
    return Winner(
        [candidates[place] for place in order],
        [shares[place] for place in order],
        _by_corpus(data, scored),
        data.scores(scored).dev,
    )


def _known_predictions(trials: Sequence[Trial], checkpoints: Checkpoints) -> dict[int, Predictions]:
    stored = {trial.number: checkpoints.predictions(trial.number) for trial in trials}
    return {number: predictions for number, predictions in stored.items() if predictions}


def _objective(trial: Trial, data: SearchData) -> float:
    assert trial.result is not None
    return trial.result.by_corpus.get(data.target or "", trial.result.dev)


def _by_corpus(data: SearchData, predictions: Predictions) -> dict[str, Floats]:
    return dict(zip((corpus.name for corpus in data.corpora), predictions, strict=True))


def _chosen_on_others(
    data: SearchData, trials: Sequence[Trial], known: Mapping[int, Predictions], size: int
) -> Predictions:
    """Dev predictions for which the shortlist and the blend were chosen on other speakers."""

    def choose(masks: Masks) -> Predictions:
        visible = masked(data.dev, masks)
        rescored = [
            replace(trial, result=data.scores(masked(known[trial.number], masks), visible))
            for trial in trials
            if trial.number in known
        ]
        options = [known[trial.number] for trial in shortlist(rescored, is_auto=True)]
        return blend(options, choose_shares(data, options, most=size, masks=masks))

    return cross_fitted(data, data.dev, choose)


def weighted_members(groups: Sequence[Sequence[Member]], shares: Sequence[float]) -> list[Member]:
    """The members of several trials as one list, in which each trial has its share."""
    return [
        replace(member, share=share / len(members))
        for members, share in zip(groups, shares, strict=True)
        for member in members
    ]


def join(
    classifiers: Sequence[Classifier], dev: float, shares: Sequence[float] | None = None
) -> Classifier:
    """One classifier that averages a study's classifiers, equally or by their `shares`.

    It has the first one's thresholds or intervals, which `Winner.task` should replace.
    """
    first, *others = classifiers
    shares = shares or [1 / len(classifiers)] * len(classifiers)
    sets = {}
    for classifier in classifiers:
        sets.update(classifier.frontend.sets)
    partners = {other.record.trial: other.record.params for other in others}
    (predictions,) = blend([[classifier.dev_probabilities] for classifier in classifiers], shares)
    return replace(
        first,
        frontend=first.frontend.model_copy(update={"sets": sets}),
        members=weighted_members([classifier.members for classifier in classifiers], shares),
        record=first.record.model_copy(update={"dev": dev, "partners": partners}),
        dev_probabilities=predictions,
    )
