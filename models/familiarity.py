"""Noticing input that is unlike the data on which a model was trained."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices
from eartune.features.extraction import Features
from eartune.features.normalisation import Scaler
from eartune.features.rows import Rows
from eartune.features.sets import Frontend

MOST_EXAMPLES = 1000
MOST_FRAMES = 64
FOLDS = 10
# A few features with heavy tails should not decide the distance of thousands.
LARGEST_Z_SCORE = 4.0
# The limit of the distance lies this many standard deviations above its mean, on a log scale.
DEVIATIONS = 3.0
# A band counts as narrower if it is below this share of the narrow end of the training data's.
NARROWER_BAND = 0.75
RARE = 0.01


@dataclass(frozen=True)
class Region:
    """Where the training data lies in one feature set."""

    scaler: Scaler
    farthest: float
    """The largest distance from the centre that is usual for a new speaker's example."""


@dataclass(frozen=True)
class Familiarity:
    """What a model's training data was like."""

    regions: Mapping[str, Region]
    """By feature set."""
    narrow_band: float
    """The bandwidth in hertz that nearly all training clips reach; zero without audio."""
    usual_outputs: Floats | None = None
    """A sample of the training targets, where the model's dev predictions cover only one corpus."""
    usual_spread: float | None = None
    """For such a model, how widely its predictions spread within a training corpus."""

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """From its fields as plain dictionaries."""
        regions = {
            name: Region(Scaler(**region["scaler"]), region["farthest"])
            for name, region in stored["regions"].items()
        }
        return cls(**{**stored, "regions": regions})

    def warnings(self, features: Features) -> list[str | None]:
        """For each example, how it differs from the training data, or None."""
        warnings: list[str | None] = [None] * len(features)
        for name, region in self.regions.items():
            distances = _distances(region.scaler, _summaries(features.numeric[name]))
            for example in np.flatnonzero(distances > region.farthest):
                warnings[example] = f"The {name} features are far from those of the training data."
        bandwidths = features.bandwidth
        if bandwidths is not None:
            for example in np.flatnonzero(bandwidths < NARROWER_BAND * self.narrow_band):
                warnings[example] = (
                    f"The audio reaches only {bandwidths[example] / 1000:.1f} kHz, but the "
                    f"training data reached {self.narrow_band / 1000:.1f} kHz or more."
                )
        return warnings


def fit_familiarity(
    features: Features, groups: npt.ArrayLike, frontend: Frontend
) -> Familiarity | None:
    """Describe a model's training data, given the speaker or dialogue of each example.

    Only the sets of the model's `frontend` count. A model of words alone gets None.
    """
    names = [name for name in frontend.sets if name in features.numeric]
    if not names:
        return None
    sample = np.arange(0, len(features), math.ceil(len(features) / MOST_EXAMPLES))
    features = features.take(sample)
    folds = _folds(np.asarray(groups)[sample])
    regions = {name: _region(_summaries(features.numeric[name]), folds) for name in names}

    narrow_band = 0.0
    bandwidths = features.bandwidth
    if bandwidths is not None and any(name in frontend.audio_sets for name in names):
        narrow_band = float(np.quantile(np.nan_to_num(bandwidths), RARE))
    return Familiarity(regions, narrow_band)


def _folds(groups: npt.NDArray[Any]) -> Indices:
    """A fold for each example, with each speaker in one fold if there are several speakers."""
    speakers, speaker_numbers = np.unique(groups, return_inverse=True)
    if len(speakers) == 1:
        return np.arange(len(groups)) % FOLDS
    return speaker_numbers % FOLDS


def _region(summaries: Floats, folds: Indices) -> Region:
    # Each distance is measured from the other speakers' centre, since that is how a new speaker
    # will be judged. Distances from a speaker's own data would set the limit too tight.
    distances = np.empty(len(summaries))
    for fold in np.unique(folds):
        held_out = folds == fold
        distances[held_out] = _distances(_fit_scaler(summaries[~held_out]), summaries[held_out])
    # The logarithm is taken of one more than the distance, since a distance may be zero.
    logarithms = np.log1p(distances)
    usual_limit = np.expm1(logarithms.mean() + DEVIATIONS * logarithms.std())
    farthest = max(usual_limit, np.quantile(distances, 1 - RARE))
    return Region(_fit_scaler(summaries), float(farthest))


def _fit_scaler(summaries: Floats) -> Scaler:
    return Scaler.fit([summaries], "z", LARGEST_Z_SCORE)


def _distances(scaler: Scaler, summaries: Floats) -> Floats:
    """The root mean square of each example's z-scores. An empty cell counts as the mean."""
    z_scores = np.nan_to_num(scaler(summaries))
    return np.sqrt(np.square(z_scores).mean(axis=1))


def _summaries(sides: Sequence[Rows]) -> Floats:
    """One vector for each example: its clips' vectors, or the means of their frames."""
    return np.hstack([[_mean_row(rows, clip) for clip in range(len(rows))] for rows in sides])


def _mean_row(rows: Rows, clip: int) -> Floats:
    matrix = rows.stored(clip)
    step = math.ceil(len(matrix) / MOST_FRAMES)
    return matrix[::step].mean(axis=0, dtype=np.float32)
