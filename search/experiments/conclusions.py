"""How a cell ends, on a worker: its winner predicts examples whose labels it is never given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from eartune.features.extraction import Features
from eartune.models.member import mean_predictions
from eartune.models.outcome import Outcome
from eartune.models.recipe import Recipe
from eartune.models.refit import refit
from eartune.models.search_data import SearchData

Arrays = dict[str, npt.NDArray[Any]]


class HeldOut(NamedTuple):
    """The examples of one corpus that a cell predicts."""

    features: Features
    unlabelled: Features | None = None
    """For a corpus that training leaves out: its training part, to normalise it by."""


class WinningTrial(NamedTuple):
    recipe: Recipe
    seed: int
    outcome: Outcome
    share: float
    """In the cell's ensemble."""


class Conclusion(NamedTuple):
    arrays: Arrays
    warning: str = ""


Conclude = Callable[[SearchData, Sequence[WinningTrial], Mapping[str, HeldOut]], Conclusion]
"""From a cell's data, its winner and its held-out examples by corpus, to its results."""


@dataclass(frozen=True)
class Predict:
    """Gives `held/CORPUS`, the winner's predictions for that corpus's held-out examples."""

    refit: bool = False
    """Train a winner that has no epoch to choose once more, on its dev speakers too."""

    def __call__(
        self, data: SearchData, trials: Sequence[WinningTrial], held_out: Mapping[str, HeldOut]
    ) -> Conclusion:
        if self.refit:
            trials = [_refitted(data, trial) for trial in trials]
        shares = np.array([trial.share for trial in trials], np.float32)
        arrays: Arrays = {}
        for corpus, examples in held_out.items():
            predictions = [_predictions(data, trial, corpus, examples) for trial in trials]
            arrays[f"held/{corpus}"] = np.average(predictions, axis=0, weights=shares)
        return Conclusion(arrays)


def _refitted(data: SearchData, trial: WinningTrial) -> WinningTrial:
    """Each corpus keeps its calibration, which can be fitted only on unseen examples."""
    folds = [point.fold for point in trial.outcome.curve]
    if folds != list(range(data.fold_count)):
        return trial  # It chose an epoch on dev, so it cannot train on dev as well.
    earlier = trial.outcome.trained
    first_members = {corpus: model.members[0] for corpus, model in earlier.items()}
    members = refit(data, trial.recipe, trial.seed, trial.outcome.curve, first_members)
    trained = {corpus: earlier[corpus]._replace(members=members[corpus]) for corpus in earlier}
    return trial._replace(outcome=replace(trial.outcome, trained=trained))


def _predictions(data: SearchData, trial: WinningTrial, corpus: str, examples: HeldOut) -> Any:
    trained = trial.outcome.trained
    members = trained.get(corpus, trained[data.corpora[0].name]).members
    if examples.unlabelled is not None:
        settings = examples.unlabelled, data.frontend, trial.recipe.params
        members = [
            replace(member, preprocessor=member.preprocessor.normalised_on(*settings))
            for member in members
        ]
    return mean_predictions(members, examples.features, data.task)
