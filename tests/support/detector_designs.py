"""Simulated detectors with known true scores: of one of two classes, or of several labels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from eartune.models.evaluation import influence
from eartune.models.evaluation.intervals import Design
from eartune.models.evaluation.multilabel import multilabel_estimate

# Each shape has a number of speakers, their clips, and the share of the clips that has each label.
LABEL_SHAPES = {
    "3 speakers, 3 labels": (3, 40, (0.5, 0.3, 0.2)),
    "8 speakers, 3 labels": (8, 20, (0.5, 0.3, 0.2)),
    "12 speakers, rare labels": (12, 20, (0.4, 0.1, 0.05, 0.05)),
    "30 speakers, 5 labels": (30, 5, (0.5, 0.4, 0.3, 0.2, 0.1)),
}


@dataclass(frozen=True)
class Detector:
    """A model whose scores are normal with variance 1, and higher for a positive example."""

    gap: float
    """Between the mean scores of positive and negative examples. The threshold lies halfway."""
    bias: float = 0
    """The share of the variance by which a speaker shifts all of their scores."""
    clarity: float = 0
    """The share by which a speaker widens or narrows the gap."""

    def scores(self, rng, is_positive, speakers, noise):
        signs = np.where(is_positive, 1, -1)
        shifts, widenings = rng.normal(size=(2, len(noise), speakers.max() + 1))[..., speakers]
        return (
            signs * self.gap / 2
            + np.sqrt(self.bias) * shifts
            + np.sqrt(self.clarity) * signs * widenings
            + np.sqrt(1 - self.bias - self.clarity) * noise
        )

    @property
    def auc(self):
        return ndtr(self.gap / np.sqrt(2))

    @property
    def recall(self):
        """Of either side."""
        return ndtr(self.gap / 2)

    def f1(self, prevalences):
        found = prevalences * self.recall
        return 2 * found / (prevalences + found + (1 - prevalences) * (1 - self.recall))


DETECTORS = {
    "speakers alike": Detector(1.5),
    "speakers shift the scores": Detector(1.5, bias=0.5),
    "some speakers are clearer": Detector(2, bias=0.2, clarity=0.4),
    "near chance": Detector(0.2, bias=0.3, clarity=0.1),
    "near perfect": Detector(3.5, bias=0.3, clarity=0.2),
}
RIVAL_DETECTOR = Detector(1.8, bias=0.3)


def _share_holding(design, estimate, true_score):
    low, high = design.limits(estimate)
    return np.mean((low <= true_score) & (true_score <= high))


def detector_coverage(counts, model, *, repetitions=2000):
    """How often each interval of two classes holds its true value. `counts` is one of `SHAPES`."""
    rng = np.random.default_rng(0)
    speakers, truth = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 2)
    is_positive = truth == 1
    # Both models find the same clips hard.
    noise = rng.normal(size=(repetitions, len(truth)))
    ours, theirs = (
        side.scores(rng, is_positive, speakers, noise) for side in (model, RIVAL_DETECTOR)
    )
    design = Design(truth, speakers)
    auc = influence.auc(is_positive, ours)
    lead = auc - influence.auc(is_positive, theirs)
    hits = (ours > 0) == is_positive
    shares = {
        "auc": _share_holding(design, auc, model.auc),
        "auc difference": _share_holding(design, lead, model.auc - RIVAL_DETECTOR.auc),
        "accuracy": _share_holding(design, influence.share(hits), model.recall),
    }
    for name, side in ("sensitivity", is_positive), ("specificity", ~is_positive):
        of_side = Design(truth[side], speakers[side])
        shares[name] = _share_holding(of_side, influence.share(hits[:, side]), model.recall)
    return shares


def label_coverage(shape, model, *, repetitions=2000):
    """How often each multi-label interval holds the true score, and the true lead over a rival."""
    rng = np.random.default_rng(0)
    speaker_count, clips, prevalences = shape
    speakers = np.repeat(np.arange(speaker_count), clips)
    truth = rng.random((len(speakers), len(prevalences))) < prevalences
    design = Design(np.zeros_like(speakers), speakers)
    noises = rng.normal(size=(len(prevalences), repetitions, len(speakers)))
    # A speaker is as clear, and as biased, for one label as for another.
    sides = [
        np.stack(
            [
                side.scores(np.random.default_rng(seed), column, speakers, noise)
                for column, noise in zip(truth.T, noises, strict=True)
            ],
            axis=-1,
        )
        for seed, side in enumerate((model, RIVAL_DETECTOR), 1)
    ]
    true_scores = {
        "macro_f1": [side.f1(truth.mean(0)).mean() for side in (model, RIVAL_DETECTOR)],
        "uar": [model.recall, RIVAL_DETECTOR.recall],
        "auc": [model.auc, RIVAL_DETECTOR.auc],
    }
    shares = {}
    for metric, (true_score, rival_score) in true_scores.items():
        ours, theirs = (
            multilabel_estimate(metric, truth.astype("f4"), scores > 0, scores) for scores in sides
        )
        shares[metric] = _share_holding(design, ours, true_score)
        lead = true_score - rival_score
        shares[f"{metric} difference"] = _share_holding(design, ours - theirs, lead)
    return shares
