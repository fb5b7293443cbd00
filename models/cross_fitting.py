"""Scoring a choice that was made on dev, without the gain that comes from choosing.

The dev speakers are divided into parts. Each part's predictions come from the choice, such as an
epoch or an ensemble, that is best for the other parts.
"""

from collections.abc import Callable, Sequence

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices
from eartune.models.search_data import SearchData

PARTS = 5
Predictions = Sequence[Floats]
"""For each corpus."""
Masks = Sequence[npt.NDArray[np.bool_]]
"""For each corpus, which of its scored examples a choice may look at."""


def cross_fitted(
    data: SearchData, scored: Sequence[Indices], choose: Callable[[Masks], Predictions]
) -> list[Floats]:
    """Predictions for the `scored` examples of each corpus, none of which helped to choose them.

    `choose` makes the choice on the masked examples, and returns its predictions for all.
    """
    parts = [_parts(corpus.groups[rows]) for corpus, rows in zip(data.corpora, scored, strict=True)]
    combined: list[Floats] = []
    for part in np.unique(np.concatenate(parts)):
        chosen = choose([numbers != part for numbers in parts])
        combined = combined or [predictions.copy() for predictions in chosen]
        for into, predictions, numbers in zip(combined, chosen, parts, strict=True):
            into[numbers == part] = predictions[numbers == part]
    return combined


def best_of_others(
    data: SearchData, scored: Sequence[Indices], options: Sequence[Predictions]
) -> Predictions:
    """For each part of the speakers, the option that scores best on the other parts."""
    if len(options) == 1:
        return options[0]

    def best(masks: Masks) -> Predictions:
        visible = masked(scored, masks)
        return max(options, key=lambda option: data.merit(masked(option, masks), visible))

    return cross_fitted(data, scored, best)


def calibrated_on_others(data: SearchData, predictions: Predictions) -> Predictions:
    """The dev predictions, each with the calibration that suits the other parts' speakers."""

    def calibrate(masks: Masks) -> Predictions:
        return [
            data.calibrated(predicted, data.calibration(corpus, predicted[mask], corpus.dev[mask]))
            for corpus, predicted, mask in zip(data.corpora, predictions, masks, strict=True)
        ]

    return cross_fitted(data, data.dev, calibrate)


def masked(arrays: Sequence[np.ndarray], masks: Masks) -> list[np.ndarray]:
    """Each corpus's array, with only the rows of its mask."""
    return [array[mask] for array, mask in zip(arrays, masks, strict=True)]


def _parts(groups: Indices) -> Indices:
    """A part for each example. The examples of a lone speaker are divided among the parts."""
    speakers = np.unique(groups, return_inverse=True)[1]
    if not speakers.any():
        return np.arange(len(groups)) % PARTS
    return speakers % PARTS
