"""Choosing the probability from which an answer is "yes"."""

import math
from typing import Annotated, Any, Self

import numpy as np
import numpy.typing as npt
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from eartune.data_io.corpus import Floats

EXPECTED = "takes either specificity or sensitivity, as in {specificity: 0.9}"

Flags = npt.NDArray[np.bool_]


def _share(given: Any) -> Any:
    if isinstance(given, str) and given.strip().endswith("%"):
        return float(given.strip().removesuffix("%")) / 100
    return given


Share = Annotated[float, BeforeValidator(_share), Field(gt=0, le=1)]


class Requirement(BaseModel):
    """A study's `threshold`: the specificity, or the sensitivity, that answers must reach."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    specificity: Share | None = None
    sensitivity: Share | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_a_mapping(cls, given: Any) -> Any:
        if isinstance(given, str | int | float):
            raise ValueError(EXPECTED)
        return given

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if (self.specificity is None) == (self.sensitivity is None):
            raise ValueError(EXPECTED)
        return self

    def threshold(self, is_positive: Flags, probabilities: Floats) -> float:
        """The threshold that meets the requirement on new people, on average.

        A probability at or above it is a "yes". It is one half if the class that it should be
        chosen on has no examples.

        >>> truth = np.array([False] * 4 + [True] * 4)
        >>> probabilities = np.arange(8, dtype=np.float32) / 8
        >>> Requirement(sensitivity=0.6).threshold(truth, probabilities)
        0.625
        """
        if self.specificity is not None:
            negatives = np.sort(probabilities[~is_positive])
            if not len(negatives):
                return 0.5
            highest_no = negatives[_rank(self.specificity, len(negatives))]
            return float(np.nextafter(np.float32(highest_no), np.float32(2)))
        assert self.sensitivity is not None
        positives = np.sort(probabilities[is_positive])[::-1]
        if not len(positives):
            return 0.5
        return float(positives[_rank(self.sensitivity, len(positives))])


def _rank(share: float, count: int) -> int:
    """The place, from zero, of the value that a share of new values will not pass.

    A new value is equally likely to fall into each of the `count + 1` gaps around the known ones.
    """
    return min(math.ceil(round(share * (count + 1), 6)), count) - 1


def best_f1_threshold(truth: npt.NDArray[np.floating], probabilities: Floats) -> float:
    """The threshold with the best F1, halfway between the last "yes" and the first "no".

    `truth` is 0 or 1 for each example, or the probability that it is 1.

    >>> best_f1_threshold(np.array([0.0, 1.0, 1.0]), np.array([0.125, 0.375, 0.5], np.float32))
    0.25
    """
    if not truth.any():
        return 0.5
    order = np.argsort(-probabilities, kind="stable")
    descending = probabilities[order].astype(np.float64)
    next_lower = np.append(descending[1:], 0)
    f1 = 2 * truth[order].cumsum() / (np.arange(1, len(order) + 1) + truth.sum())
    # No threshold can part equal probabilities.
    f1[:-1][descending[:-1] == next_lower[:-1]] = 0
    best = f1.argmax()
    return float((descending[best] + next_lower[best]) / 2)
