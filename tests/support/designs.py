"""Simulated test sets with known true scores, on which intervals are judged."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from eartune.models import scores
from eartune.models.evaluation.influence import ESTIMATORS
from eartune.models.evaluation.intervals import Design


def crossed(speakers, clips):
    """Every speaker has these numbers of clips in the classes."""
    return np.tile(clips, (speakers, 1))


def nested(speakers, clips):
    """The label belongs to the speaker, and the classes have these numbers of speakers."""
    return np.repeat(np.eye(len(speakers), dtype=int), speakers, axis=0) * clips


def uneven(counts):
    """The same, but some speakers have many times as many clips as others."""
    factors = np.random.default_rng(0).lognormal(0, 1, (len(counts), 1))
    return np.ceil(counts * factors).astype(int)


# Each shape has a row for each speaker, with that speaker's number of clips in each class.
SHAPES = {
    "crossed, 2 speakers, 7 classes": crossed(2, [8] * 7),
    "crossed, 3 speakers, 2 classes": crossed(3, [30, 30]),
    "crossed, 5 speakers, 4 classes": crossed(5, [12] * 4),
    "crossed, 10 speakers, 3 classes": crossed(10, [30, 20, 10]),
    "crossed, 40 speakers, 2 classes": crossed(40, [5, 5]),
    "crossed, a rare class": crossed(8, [40, 1]),
    "crossed, uneven speakers": uneven(crossed(10, [8, 8, 8])),
    "crossed, one dominant speaker": np.array([[150, 150]] + [[8, 8]] * 5),
    "crossed, a class with one speaker": np.array([[10, 10, 10, 10]] + [[10, 10, 10, 0]] * 5),
    "confounded, 6 speakers": nested([3, 3], 36) + 2,
    "confounded, 26 of 29 with one class": np.vstack([nested([13, 13], 16), crossed(3, [8, 8])]),
    "nested, 4 speakers, 2 classes": nested([2, 2], 40),
    "nested, 6 speakers, 3 classes": nested([2, 2, 2], 40),
    "nested, 10 speakers, 2 classes": nested([5, 5], 30),
    "nested, 40 speakers, 2 classes": nested([20, 20], 10),
    "nested, 12 against 3 speakers": nested([12, 3], 25),
    "nested, uneven speakers": uneven(nested([7, 7], 15)),
    "one clip from each of 40 speakers": nested([25, 15], 1),
}


@dataclass(frozen=True)
class Skill:
    """A model's log-odds of being right: a mean, and deviations by class, speaker and cell."""

    mean: float
    speaker: float
    cell: float = 0
    class_gap: float = 0.5

    def chances(self, rng, repetitions, speakers, classes):
        by_class = self.mean + np.linspace(self.class_gap, -self.class_gap, classes)
        by_speaker = rng.normal(0, self.speaker, (repetitions, speakers, 1))
        by_cell = rng.normal(0, self.cell, (repetitions, speakers, classes))
        return expit(by_class + by_speaker + by_cell)


SKILLS = {
    "speakers alike": Skill(1, 0),
    "speakers differ": Skill(1, 1),
    "speakers differ by class": Skill(1, 0.5, cell=1.2),
    "classes differ": Skill(1.5, 1, class_gap=2),
    "near chance": Skill(0, 0.7),
    "all or nothing": Skill(2, 0, cell=4),
    "near perfect": Skill(4, 1),
    "near perfect, a few bad speakers": Skill(5, 2.5),
}
RIVAL = Skill(1.5, 0.7)


class Coverage(NamedTuple):
    share: float
    """How often the interval held the true value."""
    width: float
    """Its mean width, over that of the central 95% of the estimates themselves."""


@cache
def true_recalls(skill, classes):
    return skill.chances(np.random.default_rng(1), 200_000, 1, classes).mean((0, 1))


def true_score(counts, skill, metric):
    """The score on endless speakers, if errors are spread evenly over the other classes."""
    classes = counts.shape[1]
    recalls = true_recalls(skill, classes)
    errors = (1 - recalls[:, None]) / (classes - 1)
    rates = np.where(np.eye(classes, dtype=bool), recalls[:, None], errors)
    confusion = rates * counts.sum(0)[:, None]
    if metric == "accuracy":
        return confusion.trace() / confusion.sum()
    return scores.METRICS[metric](confusion)


def coverage(counts, skill, metric, *, rival=None, repetitions=2000):
    """Judge the interval of a model's score, or that of its lead over a rival."""
    rng = np.random.default_rng(0)
    speakers, truth = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    # Both models find the same clips hard, and confuse them in the same way.
    difficulty = rng.random((repetitions, len(truth)))
    wrong = (truth + rng.integers(1, counts.shape[1], difficulty.shape)) % counts.shape[1]

    def estimate_of(model):
        chances = model.chances(rng, repetitions, *counts.shape)[:, speakers, truth]
        return ESTIMATORS[metric](truth, np.where(difficulty < chances, truth, wrong))

    estimate = estimate_of(skill)
    target = true_score(counts, skill, metric)
    if rival:
        estimate -= estimate_of(rival)
        target -= true_score(counts, rival, metric)
    low, high = Design(truth, speakers).limits(estimate)
    spread = np.ptp(np.quantile(estimate.value, [0.025, 0.975]))
    return Coverage(
        np.mean((low <= target) & (target <= high)), np.mean(high - low) / max(spread, 1e-9)
    )
