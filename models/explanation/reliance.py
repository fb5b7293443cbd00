"""What a model relies on: how its outputs move when its inputs are swapped between examples."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.sets import FROM_WORDS, kind_of
from eartune.models.explanation.effects import Changes, direction, importance, rank_stability
from eartune.models.explanation.held_out import HeldOutModel
from eartune.models.explanation.inputs import (
    ENCODER,
    WORDS,
    Input,
    encoder_layers,
    grouped,
    named_features,
    with_side,
)
from eartune.models.explanation.results import Factor
from eartune.models.explanation.screening import strongest
from eartune.models.explanation.swaps import draw_swaps
from eartune.models.explanation.words import word_changes

Merit = Callable[[Indices, Floats], float]
"""The score of predictions for these dev examples, such that more is better."""


class Reliance:
    """The factors on a model's own inputs, each list with the most important first."""

    def __init__(self, model: HeldOutModel, merit: Merit | None) -> None:
        """`merit` is None for a model that is judged on one new clip, whose truth is unknown."""
        self._model = model
        self._merit = merit
        self._named = named_features(model.classifier)
        self._layers = encoder_layers(model.classifier)
        self._reads_words = not set(FROM_WORDS).isdisjoint(model.classifier.frontend.sets)

    def features(self) -> list[Factor]:
        """The features, each with its relatives, and the words. A wide set gives its strongest."""
        factors = self._words() if self._reads_words else []
        for feature_set, features in self._named.items():
            if kind_of(feature_set) == "vectors":
                features = strongest(self._model, features)
            factors += self._features(features)
        return _ranked(factors)

    def groups(self) -> list[Factor]:
        """Each group of features, swapped as a whole."""
        features = [feature for features in self._named.values() for feature in features]
        groups = grouped([*features, *self._layers])
        if self._reads_words:
            groups.append(Input(WORDS, WORDS, "", {}))
        if [group.name for group in groups] == [ENCODER]:
            return []
        return self._wholes(groups)

    def layers(self) -> list[Factor]:
        """Each layer of an encoder, swapped as a whole."""
        return self._wholes(self._layers)

    def _features(self, features: Sequence[Input]) -> list[Factor]:
        if not features:
            return []
        by_fold = [
            [swaps.changes(feature) for feature in features]
            for swaps in draw_swaps(self._model, features)
        ]
        factors = []
        for feature, changes in zip(features, zip(*by_fold, strict=True), strict=True):
            factor = self._directed(feature, changes)
            factors.append(factor if self._merit else self._with_value(factor, feature))
        return factors

    def _words(self) -> list[Factor]:
        sides = self._model.classifier.frontend.sides
        factors = []
        for (side, text), changes in word_changes(self._model).items():
            description = with_side(f"the word “{text}”", side, sides)
            word = Input(with_side(text, side, sides), WORDS, description, {})
            factors.append(self._directed(word, changes))
        return factors

    def _directed(self, feature: Input, changes: Sequence[Changes]) -> Factor:
        found = direction(changes, self._model.output_names)
        return replace(_factor(feature, changes), **asdict(found))

    def _with_value(self, factor: Factor, feature: Input) -> Factor:
        """With the new clip's value of a feature, beside its median on dev."""
        (block,) = feature.columns
        if kind_of(block.feature_set) == "frames":
            return factor
        rows = self._model.features.numeric[block.feature_set][block.side]
        *dev, value = rows.vectors(np.arange(len(rows)), feature.value_columns)[:, 0].tolist()
        known = [each for each in dev if not np.isnan(each)]
        return replace(
            factor,
            value=None if np.isnan(value) else value,
            typical=float(np.median(known)) if known else None,
        )

    def _wholes(self, wholes: Sequence[Input]) -> list[Factor]:
        """Groups or layers, with their ranks' stability and what they are worth to the score."""
        if not wholes:
            return []
        by_fold, examples, predictions = [], [], []
        for swaps in draw_swaps(self._model, wholes):
            by_fold.append([swaps.changes(whole) for whole in wholes])
            if self._merit:
                examples.append(np.split(swaps.examples, swaps.rounds))
                predictions.append(np.split(swaps.predictions, swaps.rounds))
        by_whole = list(zip(*by_fold, strict=True))
        factors = list(map(_factor, wholes, by_whole))
        stabilities = rank_stability(
            [factor.importance for factor in factors],
            [[importance([fold]) for fold in changes] for changes in by_whole],
        )
        return _ranked(
            [
                replace(
                    factor,
                    stability=stability,
                    score_loss=self._score_loss(examples, predictions, changes),
                )
                for factor, stability, changes in zip(factors, stabilities, by_whole, strict=True)
            ]
        )

    def _score_loss(
        self,
        examples: Sequence[Sequence[Indices]],
        predictions: Sequence[Sequence[Floats]],
        changes: Sequence[Changes],
    ) -> float | None:
        """The mean loss over the rounds. Each fold's examples come round by round."""
        if self._merit is None:
            return None
        rounds = len(examples[0])
        moves = [np.split(fold.outputs * self._model.spread, rounds) for fold in changes]
        losses = []
        for number in range(rounds):
            scored = np.concatenate([fold[number] for fold in examples])
            before = np.vstack([fold[number] for fold in predictions])
            after = before + np.vstack([fold[number] for fold in moves])
            losses.append(self._merit(scored, before) - self._merit(scored, after))
        loss = float(np.mean(losses))
        return None if np.isnan(loss) else loss


def _factor(swapped: Input, changes: Sequence[Changes]) -> Factor:
    by_fold = [importance([fold]) for fold in changes]
    return Factor(
        name=swapped.name,
        group=swapped.group,
        importance=importance(changes),
        low=min(by_fold),
        high=max(by_fold),
        basis="reliance",
        description=swapped.description,
        size=swapped.size,
        relatives=list(swapped.relatives),
    )


def _ranked(factors: Sequence[Factor]) -> list[Factor]:
    return sorted(factors, key=lambda factor: factor.importance, reverse=True)
