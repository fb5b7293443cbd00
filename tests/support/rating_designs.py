"""Simulated test sets of numbers with known true scores, on which the jackknife is judged."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from eartune.models.evaluation.jackknife import Jackknife, mean_replicates
from eartune.models.tasks.regression import Regression

# Each shape has the number of clips of each speaker.
RATING_SHAPES = {
    "5 speakers": [10] * 5,
    "8 speakers": [10] * 8,
    "12 speakers": [8] * 12,
    "25 speakers": [6] * 25,
    "60 speakers": [3] * 60,
    "10 uneven speakers": [2, 3, 3, 5, 6, 8, 8, 12, 20, 40],
    "one value from each of 12 speakers": [1] * 12,
    "one value from each of 40 speakers": [1] * 40,
}


@dataclass(frozen=True)
class Regressor:
    """A model whose predictions are the truth, shrunk, plus an error. The truth has variance 1."""

    error: float
    truth_between: float
    """The share of the truth's variance that lies between speakers."""
    error_between: float
    """The share of the error's variance that does."""
    error_spread: float = 0
    """How much the size of the errors differs by speaker, on the logarithmic scale."""
    is_skewed: bool = False
    """Whether the truth is a coarse rating that piles up at its ceiling."""

    def truth(self, rng, repetitions, speakers):
        values = _clustered(rng, repetitions, speakers, self.truth_between)
        if self.is_skewed:
            return np.round(np.minimum(2 * values - 0.3 * np.minimum(values, 0) ** 2, 2)) / 2
        return values

    def predictions(self, rng, truth, speakers):
        errors = _clustered(rng, len(truth), speakers, self.error_between)
        sizes = rng.lognormal(0, self.error_spread, (len(truth), speakers.max() + 1))
        return 0.8 * truth + self.error * errors * sizes[:, speakers]


def _clustered(rng, repetitions, speakers, between):
    of_speaker = rng.normal(size=(repetitions, speakers.max() + 1))[:, speakers]
    of_clip = rng.normal(size=(repetitions, len(speakers)))
    return np.sqrt(between) * of_speaker + np.sqrt(1 - between) * of_clip


REGRESSORS = {
    "speakers differ a little": Regressor(0.5, 0.3, 0.2),
    "the value belongs to the speaker": Regressor(0.5, 0.8, 0.5),
    "accurate, but not for everyone": Regressor(0.2, 0.3, 0.3, error_spread=0.3),
    "a skewed rating": Regressor(0.5, 0.6, 0.3, is_skewed=True),
    "weak, with a bias for each speaker": Regressor(1.5, 0.3, 0.9),
}
RIVAL_REGRESSOR = Regressor(0.6, 0, 0.3)


@cache
def _true_scores(model):
    """The scores of the model and of its rival on endless speakers, by the search's own metrics."""
    rng = np.random.default_rng(1)
    speakers = np.arange(60_000)
    truth = model.truth(rng, 1, speakers)
    task = Regression(("value",))
    sides = [side.predictions(rng, truth, speakers) for side in (model, RIVAL_REGRESSOR)]
    return {
        metric: [task.score(metric, truth.T, predictions.T) for predictions in sides]
        for metric in task.metrics
    }


def rating_coverage(sizes, model, *, targets=1, repetitions=2000):
    """For each metric, how often its interval holds the true score, and the true lead over a rival.

    With several `targets`, the scores are means over as many independent ones.
    """
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(len(sizes)), sizes)
    jackknife = Jackknife(speakers)
    truths = [model.truth(rng, repetitions, speakers) for _ in range(targets)]
    sides = [
        [(truth, side.predictions(rng, truth, speakers)) for truth in truths]
        for side in (model, RIVAL_REGRESSOR)
    ]

    def share_holding(replicates, true_score):
        with np.errstate(invalid="ignore"):
            low, high = jackknife.limits(replicates)
        is_given = np.isfinite(low) & np.isfinite(high)
        return np.mean(((low <= true_score) & (true_score <= high))[is_given])

    shares = {}
    for metric, (true_score, rival_score) in _true_scores(model).items():
        ours, theirs = (
            mean_replicates([jackknife.replicates(metric, *pair) for pair in side])
            for side in sides
        )
        shares[metric] = share_holding(ours, true_score)
        shares[f"{metric} difference"] = share_holding(ours - theirs, true_score - rival_score)
    return shares
