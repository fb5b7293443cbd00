"""A model for audio from none of a study's corpora, chosen by leaving corpora out.

Training still normalises each corpus by itself. A corpus that is left out gets the pooled
statistics of the others, just as unknown audio later gets those of all the corpora.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.extraction import Features
from eartune.features.normalisation import Scaler
from eartune.features.preprocessing import Preprocessor
from eartune.models.adaptation import prediction_spread
from eartune.models.blending import blend, choose_shares
from eartune.models.cross_fitting import Masks, Predictions, best_of_others, cross_fitted, masked
from eartune.models.family import Diverged, Epoch, find_family
from eartune.models.folds import prepare_fold
from eartune.models.member import Member, mean_predictions
from eartune.models.pruning import Point
from eartune.models.recipe import Recipe
from eartune.models.refit import refit
from eartune.models.search_data import SearchData, TrainingSet
from eartune.models.tasks.task import Calibration, Task

MOST_ROUNDS = 5
"""With more corpora than this, several are left out at a time."""
USUAL_EXAMPLES = 1000
SPREAD_EXAMPLES = 100


class Entry(NamedTuple):
    """A finished trial that may become part of the general model."""

    recipe: Recipe
    seed: int


class Round(NamedTuple):
    """One training. Each mapping goes from a corpus's number to some of its examples."""

    trained: Mapping[int, Indices]
    scored: Mapping[int, Indices]


class LeftOut(NamedTuple):
    """How an entry did on corpora that it was not trained on."""

    predictions: Predictions
    """For each corpus's dev examples, calibrated."""
    calibration: Calibration | None
    curve: Sequence[Point]
    """The scores of its epochs or penalties, with a round in the place of a fold."""


class General(NamedTuple):
    """The general model, and how it was chosen."""

    members: list[Member]
    task: Task
    shares: list[float]
    """For each entry."""
    predictions: Predictions
    """For each corpus's dev examples, from models that were trained on other corpora."""
    spread: float
    """Its `usual_spread`."""


def train_general(
    data: SearchData,
    entries: Sequence[Entry],
    *,
    most: int,
    share_speakers: bool,
    mapping: Callable[..., Any] = map,
) -> General | None:
    """Choose among the entries by leaving corpora out, and train the choice on all corpora.

    Args:
        data: What the study's trials were given.
        entries: The trials to choose among. Their epochs and penalties are chosen anew.
        most: How many of them may be averaged.
        share_speakers: Whether some corpora have speakers or examples in common.
        mapping: `map`, or an executor's.

    Returns:
        The model, or None if every entry diverged.
    """
    data = replace(data, target=None)
    rounds = list(_rounds(data, share_speakers))
    results = list(mapping(partial(_left_out, data, rounds), entries))
    finished = {place: result for place, result in enumerate(results) if result}
    if not finished:
        return None
    options = [result.predictions for result in finished.values()]

    def choose(masks: Masks) -> Predictions:
        return blend(options, _shares(data, options, most, masks))

    everything = [np.ones(len(rows), bool) for rows in data.dev]
    shares = dict(zip(finished, _shares(data, options, most, everything), strict=True))
    chosen = [place for place in sorted(shares, key=lambda place: -shares[place]) if shares[place]]
    trained = mapping(
        partial(_trained_on_all, data),
        [entries[place] for place in chosen],
        [finished[place] for place in chosen],
    )
    members = [
        replace(member, share=shares[place] / len(group))
        for place, group in zip(chosen, trained, strict=True)
        for member in group
    ]
    predictions = cross_fitted(data, data.dev, choose)
    return General(
        members,
        pooled_task(data, predictions),
        [shares.get(place, 0.0) for place in range(len(entries))],
        predictions,
        next(iter(mapping(usual_spread, [data], [members]))),
    )


def pooled_members(by_corpus: Sequence[Sequence[Member]]) -> list[Member]:
    """One model from its versions for each corpus, with their statistics pooled."""
    pooled = []
    for versions in zip(*by_corpus, strict=True):
        preprocessor = _pooled_preprocessor([member.preprocessor for member in versions])
        calibrations = [member.calibration for member in versions if member.calibration is not None]
        calibration = np.mean(np.array(calibrations), axis=0) if calibrations else None
        pooled.append(replace(versions[0], preprocessor=preprocessor, calibration=calibration))
    return pooled


def pooled_task(data: SearchData, predictions: Predictions) -> Task:
    """The task with thresholds or intervals from the dev predictions of all corpora together."""
    return data.fitted_task(merged(data), _of_originals(data, predictions))


def usual_outputs(data: SearchData) -> Floats:
    """The ideal outputs of a sample of the training examples, equally many of each corpus."""
    count = max(USUAL_EXAMPLES // len(data.corpora), 1)
    rng = np.random.default_rng(0)
    labels = [
        corpus.labels[np.resize(rng.permutation(corpus.originals), count)]
        for corpus in data.corpora
    ]
    return data.task.ideal_outputs(np.concatenate(labels))


def usual_spread(data: SearchData, members: Sequence[Member]) -> float:
    """The mean spread of a model's predictions for a sample of each corpus.

    Its dev predictions would not do: they are for unseen corpora, and so are unusually flat.
    """
    spreads = []
    for corpus in data.corpora:
        rows = np.random.default_rng(0).permutation(corpus.originals)[:SPREAD_EXAMPLES]
        predictions = mean_predictions(members, corpus.features.take(rows), data.task)
        spreads.append(prediction_spread(data.task, predictions))
    return float(np.mean(spreads))


def merged(data: SearchData) -> TrainingSet:
    """All corpora as one with a single fold, and without any copies."""
    features, labels, groups, units, trained, scored = [], [], [], [], [], []
    first = 0
    for corpus in data.corpora:
        rows = corpus.originals
        features.append(corpus.features.take(rows))
        labels.append(corpus.labels[rows])
        # No corpus has more speakers or decisions than examples, so the numbers stay apart.
        groups.append(first + corpus.groups[rows])
        if corpus.units is not None:
            units.append(first + corpus.units[rows])
        trained.append(first + corpus.trained)
        scored.append(first + corpus.dev[np.isin(corpus.dev, rows)])
        first += len(rows)
    return TrainingSet(
        "all",
        Features.concatenate(features),
        np.concatenate(labels),
        np.concatenate(groups),
        [(np.concatenate(trained), np.concatenate(scored))],
        units=np.concatenate(units) if units else None,
    )


def _of_originals(data: SearchData, predictions: Predictions) -> Floats:
    """The predictions for the dev examples of `merged`."""
    return np.vstack(
        [
            predicted[np.isin(corpus.dev, corpus.originals)]
            for corpus, predicted in zip(data.corpora, predictions, strict=True)
        ]
    )


def _pooled_preprocessor(preprocessors: Sequence[Preprocessor]) -> Preprocessor:
    scalers = [preprocessor.scaler for preprocessor in preprocessors if preprocessor.scaler]
    return replace(preprocessors[0], scaler=Scaler.pooled(scalers) if scalers else None)


def _rounds(data: SearchData, share_speakers: bool) -> Iterator[Round]:
    """Corpora that have speakers in common stay apart only within each of the search's folds."""
    corpora = dict(enumerate(data.corpora))
    divisions = [{index: (corpus.originals, corpus.dev) for index, corpus in corpora.items()}]
    if share_speakers:
        divisions = [
            {index: corpus.folds[fold] for index, corpus in corpora.items()}
            for fold in range(data.fold_count)
        ]
    for first in range(min(len(corpora), MOST_ROUNDS)):
        left_out = range(first, len(corpora), MOST_ROUNDS)
        for division in divisions:
            yield Round(
                {index: division[index][0] for index in corpora if index not in left_out},
                {index: division[index][1] for index in left_out},
            )


def _left_out(data: SearchData, rounds: Sequence[Round], entry: Entry) -> LeftOut | None:
    curve: list[Point] = []
    parts: list[list[Floats]] = [[] for _ in data.corpora]
    for number, one_round in enumerate(rounds):
        try:
            epochs, predictions = _train_round(data, one_round, entry.recipe, entry.seed + number)
        except Diverged:
            return None
        curve += [Point(number, epoch.work, epoch.score) for epoch in epochs]
        for index, predicted in zip(one_round.scored, predictions, strict=True):
            parts[index].append(predicted)
    uncalibrated = [np.vstack(part) for part in parts]
    together = merged(data)
    calibration = data.calibration(together, _of_originals(data, uncalibrated), together.dev)
    calibrated = [data.calibrated(predicted, calibration) for predicted in uncalibrated]
    return LeftOut(calibrated, calibration, curve)


def _train_round(
    data: SearchData, one_round: Round, recipe: Recipe, seed: int
) -> tuple[list[Epoch], Predictions]:
    """Each speaker's predictions come from the epoch that was best for the other speakers."""
    trained = [
        replace(data.corpora[index], folds=[(rows, rows[:1])])
        for index, rows in one_round.trained.items()
    ]
    unseen = replace(data, corpora=[data.corpora[index] for index in one_round.scored])
    scored = list(one_round.scored.values())
    preprocessors, prepared = prepare_fold(replace(data, corpora=trained), recipe, 0)
    preprocess = _pooled_preprocessor(preprocessors)
    training = replace(
        prepared,
        dev=[
            preprocess(corpus.features.take(rows))
            for corpus, rows in zip(unseen.corpora, scored, strict=True)
        ],
        score=lambda predictions: unseen.merit(prepared.unscaled(predictions), scored),
        memo={},
    )
    epochs: list[Epoch] = []
    find_family(recipe.model, data.task).fit(training, recipe.params, seed, epochs.append)
    options = [prepared.unscaled(epoch.probabilities) for epoch in epochs]
    return epochs, best_of_others(unseen, scored, options)


def _shares(
    data: SearchData, options: Sequence[Predictions], most: int, masks: Masks
) -> list[float]:
    if most > 1:
        return choose_shares(data, options, most=most, masks=masks)
    rows = [dev[mask] for dev, mask in zip(data.dev, masks, strict=True)]
    merits = [data.scores(masked(option, masks), rows).merit() for option in options]
    return np.eye(len(options))[np.argmax(merits)].tolist()


def _trained_on_all(data: SearchData, entry: Entry, result: LeftOut) -> list[Member]:
    recipe = entry.recipe
    untrained = Preprocessor(recipe.features)
    blank = Member(recipe.model, recipe.params, len(data.task.names), untrained, {})
    earlier = {corpus.name: blank for corpus in data.corpora}
    by_corpus = refit(data, recipe, entry.seed, result.curve, earlier)
    members = pooled_members(list(by_corpus.values()))
    return [replace(member, calibration=result.calibration) for member in members]
