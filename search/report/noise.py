"""Whether a search's top trials differ by more than the luck of which speakers are in dev."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eartune.models.cross_fitting import Masks, Predictions, masked
from eartune.models.search_data import SearchData
from eartune.search.engine.checkpoints import Checkpoints
from eartune.search.engine.trial_store import Trial

CONFIDENCE = 0.95
MOST_PARTS = 20
"""More speakers than this are left out in groups, which bounds the time."""


@dataclass(frozen=True)
class Rival:
    """A runner-up beside the best trial."""

    trial: int
    gap: float
    """How far its dev score is behind the best."""
    margin: float
    """Half the width of that gap's 95% interval."""

    @property
    def differs(self) -> bool:
        """Whether the gap is more than noise."""
        return self.gap > self.margin


def rivals(top: Sequence[Trial], checkpoints: Checkpoints, data: SearchData) -> list[Rival]:
    """Each of the `top` trials after the first, if its dev predictions and the first's are kept."""
    best, *others = top
    best_predictions = checkpoints.predictions(best.number) if others else None
    if best_predictions is None:
        return []
    found = []
    for trial in others:
        if predictions := checkpoints.predictions(trial.number):
            assert best.result is not None and trial.result is not None
            gap = best.result.merit() - trial.result.merit()
            found.append(Rival(trial.number, gap, margin(data, best_predictions, predictions)))
    # A metric such as AUC is undefined if a speaker who is left out takes a whole class along.
    return [rival for rival in found if math.isfinite(rival.margin)]


def margin(data: SearchData, first: Predictions, second: Predictions) -> float:
    """Half the width of the interval of the difference in score, by a jackknife over speakers."""
    from scipy.special import stdtrit

    differences = []
    for masks in _leaving_out(data):
        rows = masked(data.dev, masks)
        scores = [data.scores(masked(option, masks), rows).dev for option in (first, second)]
        differences.append(scores[0] - scores[1])
    parts = len(differences)
    standard_error = math.sqrt((parts - 1) * np.var(differences))
    return float(stdtrit(parts - 1, (1 + CONFIDENCE) / 2) * standard_error)


def compared_groups(data: SearchData) -> int:
    """How many speakers, or groups of them, the intervals rest on."""
    return len(_leaving_out(data))


def _leaving_out(data: SearchData) -> list[Masks]:
    """Masks that each leave out some speakers. A lone speaker's examples are left out in turn."""
    parts = []
    speakers_before = 0
    for corpus in data.corpora:
        speakers = np.unique(corpus.groups[corpus.dev], return_inverse=True)[1]
        if not speakers.any():
            speakers = np.arange(len(speakers))
        if data.target in (None, corpus.name):
            parts.append((speakers_before + speakers) % MOST_PARTS)
            speakers_before += speakers.max() + 1
        else:
            parts.append(np.full(len(speakers), -1))  # It has no bearing on the objective.
    count = min(max(speakers_before, 2), MOST_PARTS)
    return [[numbers != part for numbers in parts] for part in range(count)]
