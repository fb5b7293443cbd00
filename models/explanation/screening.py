"""Factor, among thousands of features, the few that are worth swapping on many examples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.inputs import in_chunks
from eartune.features.normalisation import Scaler
from eartune.features.rows import Rows
from eartune.models.explanation.held_out import Fold, HeldOutModel
from eartune.models.explanation.inputs import Block, Input
from eartune.models.explanation.swaps import with_rows

MOST_FEATURES = 100
MOST_FOLDS = 5
LARGEST_Z_SCORE = 3.0
RELATED = 0.8
"""Features whose correlation on dev is at least this, or its negative, are relatives."""


def strongest(model: HeldOutModel, features: Sequence[Input]) -> list[Input]:
    """Up to `MOST_FEATURES` of one vector set's features, each joined by its weaker relatives.

    A model may give two measures of one thing large weights that cancel. Swapped alone, each would
    seem to matter greatly, and one of them in the wrong direction.
    """
    by_block: dict[Block, dict[int, Input]] = defaultdict(dict)
    for feature in features:
        ((block, (column,)),) = feature.columns.items()
        by_block[block][int(column)] = feature
    chosen = []
    for block, by_column in by_block.items():
        rows = model.features.numeric[block.feature_set][block.side]
        values = rows.vectors(np.arange(len(rows)))
        scaler = Scaler.fit([values], "z", LARGEST_Z_SCORE)
        columns = np.array(list(by_column))
        sensitivity = _sensitivity(model, block, columns, values, scaler)
        order = columns[np.argsort(-sensitivity[columns], kind="stable")]
        families = _families(order, np.nan_to_num(scaler(values)))
        for family in islice(families, MOST_FEATURES // len(by_block)):
            head, *relatives = (by_column[column] for column in family)
            names = tuple(relative.name for relative in relatives)
            chosen.append(replace(head, columns={block: family}, relatives=names))
    return chosen


def _families(columns: Indices, z_scores: Floats) -> Iterator[Indices]:
    """The first column with its relatives, then the first of the rest with its own, and so on."""
    centred = z_scores - z_scores.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    unit = centred / np.where(lengths > 0, lengths, 1)
    while len(columns):
        correlations = (unit[:, columns[0]] @ unit)[columns]
        is_family = np.abs(correlations) >= RELATED
        is_family[0] = True  # A constant column does not even correlate with itself.
        yield columns[is_family]
        columns = columns[~is_family]


def _sensitivity(
    model: HeldOutModel, block: Block, columns: Indices, values: Floats, scaler: Scaler
) -> Floats:
    """For each column of the block, the squared change of the outputs that a step in it causes.

    Each column is stepped once in each fold, which is enough to rank a linear model's features.
    """
    spread = np.divide(1, scaler.gain, out=np.zeros_like(scaler.gain), where=scaler.gain > 0)
    # Members clip their inputs, so outliers must not make a feature's step look large.
    spread *= np.nan_to_num(scaler(values)).std(axis=0)

    squares = np.zeros(values.shape[1], np.float32)
    for fold in model.folds[:MOST_FOLDS]:
        example = _most_doubtful(model, fold)
        start = np.where(np.isnan(values[example]), scaler.centre, values[example])
        # A step towards the mean stays within the range that the members do not clip.
        stepped = start + np.where(start > scaler.centre, -spread, spread)
        for chunk in in_chunks(len(columns), size=128):
            changes = _step(model, fold, example, block, columns[chunk], start, stepped)
            squares[columns[chunk]] += np.square(changes).sum(axis=1)
    return squares


def _most_doubtful(model: HeldOutModel, fold: Fold) -> int:
    """The example nearest to the mean prediction, whose outputs are the least saturated."""
    if len(fold.examples) == 1:
        return int(fold.examples[0])
    deviations = (model.predictions[fold.examples] - model.predictions.mean(axis=0)) / model.spread
    return int(fold.examples[np.square(deviations).sum(axis=1).argmin()])


def _step(
    model: HeldOutModel,
    fold: Fold,
    example: int,
    block: Block,
    columns: Indices,
    start: Floats,
    stepped: Floats,
) -> Floats:
    """How the outputs change as each of these columns alone goes from `start` to `stepped`."""
    vectors = np.tile(start, (1 + len(columns), 1))
    vectors[1 + np.arange(len(columns)), columns] = stepped[columns]
    copies = model.features.take(np.full(len(vectors), example))
    features = with_rows(copies, block, Rows.of(list(vectors[:, np.newaxis])))
    outputs = model.contribution(fold, features, [block.feature_set])
    return (outputs[1:] - outputs[0]) / model.spread
