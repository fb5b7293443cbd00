"""Swapping part of an example's inputs for another example's, to see what the outputs do."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.extraction import Features
from eartune.features.rows import Rows
from eartune.features.sets import FROM_WORDS, is_normalised
from eartune.models.explanation.effects import Changes
from eartune.models.explanation.held_out import Fold, HeldOutModel
from eartune.models.explanation.inputs import Block, Input
from eartune.models.member import mean_predictions

# The work is counted in the feature values that the members read. This takes a few seconds.
VALUES_TO_READ = 150e6
# A network spends about as long on a frame of few columns as on one of this many.
LEAST_FRAME_COST = 400
# An encoder's activations pass through its blocks, which are this many times as slow.
ACTIVATIONS_COST = 30
VOCABULARY_COST = 5000
MOST_SWAPS = 2000
FEWEST_SWAPS_TO_A_FOLD = 6


class Swaps:
    """Some of one fold's examples, each with a donor whose inputs it may take."""

    def __init__(
        self, model: HeldOutModel, fold: Fold, examples: Indices, donors: Indices, rounds: int
    ) -> None:
        self.examples = examples
        self.rounds = rounds
        """The examples come this many times over, with other donors each time."""
        self._model = model
        self._fold = fold
        self._originals = model.features.take(examples)
        self._donors = model.features.take(donors)
        self._frames: dict[Block, tuple[Rows, Floats]] = {}
        self._contributions: dict[frozenset[str], Floats] = {}

    @cached_property
    def predictions(self) -> Floats:
        """The fold's predictions without any swap."""
        return mean_predictions(self._fold.members, self._originals, self._model.task)

    def changes(self, swapped: Input) -> Changes:
        """How this input and the outputs move when each example takes it from its donor."""
        sets = frozenset(swapped.sets)
        if sets not in self._contributions:
            self._contributions[sets] = self._model.contribution(self._fold, self._originals, sets)
        after = self._model.contribution(self._fold, self._swapped(swapped), sets)
        change = after - self._contributions[sets]
        if self._model.answer is None:
            outputs = change / self._model.spread
        else:
            outputs = self._model.answer_change(self.predictions, self.predictions + change)
        return Changes(self._input_change(swapped), outputs)

    def _swapped(self, swapped: Input) -> Features:
        if not swapped.columns:
            return replace(self._originals, texts=self._donors.texts)
        features = self._originals
        for block, columns in swapped.columns.items():
            rows, donated = self._aligned(block)
            frames = np.array(rows.sources[0])
            frames[:, columns] = donated[:, columns]
            features = with_rows(features, block, replace(rows, sources=(frames,)))
        return features

    def _input_change(self, swapped: Input) -> Floats:
        """The mean change of a feature's columns in each example. A group has none."""
        if swapped.value_columns is None:
            return np.full(len(self.examples), np.nan, np.float32)
        (block,) = swapped.columns
        columns = swapped.value_columns
        rows, donated = self._aligned(block)
        by_frame = (donated[:, columns] - np.asarray(rows.sources[0])[:, columns]).mean(axis=1)
        first_frames = rows.places[:, 1]
        return (np.add.reduceat(by_frame, first_frames) / rows.lengths).astype(np.float32)

    def _aligned(self, block: Block) -> tuple[Rows, Floats]:
        """The examples' frames in one matrix, and their donors' stretched to the same lengths."""
        if block not in self._frames:
            rows = self._originals.numeric[block.feature_set][block.side]
            donors = self._donors.numeric[block.feature_set][block.side]
            clips = range(len(rows))
            stretched = [_stretched(donors.stored(clip), rows.lengths[clip]) for clip in clips]
            originals = Rows.of([rows.stored(clip) for clip in clips])
            self._frames[block] = (originals, np.concatenate(stretched))
        return self._frames[block]


def draw_swaps(model: HeldOutModel, inputs: Sequence[Input]) -> Iterator[Swaps]:
    """For each fold, as many swaps as can be tried for all these inputs in a few seconds."""
    cost = sum(example_cost(model.features, each.sets) for each in inputs)
    count = min(VALUES_TO_READ / cost, MOST_SWAPS)
    share = count / sum(len(fold.examples) for fold in model.folds)
    rounds = max(math.floor(share), 1)
    rng = np.random.default_rng(0)
    for fold in model.folds:
        size = max(math.ceil(share * len(fold.examples)), FEWEST_SWAPS_TO_A_FOLD)
        examples = np.tile(rng.permutation(fold.examples)[:size], rounds)
        # A fold may hold just one speaker or one class, so donors come from all dev examples.
        donors = rng.integers(len(model.predictions), size=len(examples))
        yield Swaps(model, fold, examples, donors, rounds)


def example_cost(features: Features, sets: Collection[str]) -> float:
    """About how many values are read to predict one example from these sets."""
    cost = 0.0 if set(sets).isdisjoint(FROM_WORDS) else VOCABULARY_COST
    for name in features.numeric.keys() & set(sets):
        for rows in features.numeric[name]:
            frame_cost = max(rows.width, LEAST_FRAME_COST)
            if not is_normalised(name):
                frame_cost *= ACTIVATIONS_COST
            cost += rows.lengths.mean() * frame_cost
    return cost


def with_rows(features: Features, block: Block, rows: Rows) -> Features:
    """The features, with these rows in the place of one block's."""
    sides = list(features.numeric[block.feature_set])
    sides[block.side] = rows
    return replace(features, numeric={**features.numeric, block.feature_set: tuple(sides)})


def _stretched(frames: Floats, length: int) -> Floats:
    return frames[np.arange(length) * len(frames) // length]
