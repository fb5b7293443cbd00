"""How a cell ends, on a worker: its winner predicts examples whose labels it is never given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats, Indices
from eartune.features.extraction import Features
from eartune.models.adaptation import adapted_members, pooled_members
from eartune.models.member import Member, mean_predictions
from eartune.models.outcome import Outcome
from eartune.models.recipe import Recipe
from eartune.models.refit import refit
from eartune.models.search_data import SearchData
from eartune.search.engine.ensembles import weighted_members

Arrays = dict[str, npt.NDArray[Any]]


class Adapting(NamedTuple):
    """Examples to adapt a model to, and which held-out examples it then predicts."""

    unlabelled: Features
    places: Indices


class HeldOut(NamedTuple):
    """The examples of one corpus that a cell predicts."""

    features: Features
    adapting: Sequence[Adapting] = ()
    """Only for a corpus that training leaves out."""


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
    """Gives `held/CORPUS`, the winner's predictions for that corpus's held-out examples.

    For an unseen corpus those come after adaptation, and `deployed/CORPUS` has them without it.
    """

    refit: bool = False
    """Train the winner once more, on its dev speakers too, as a study's `refit` does."""
    refit_simple: bool = False
    """Do so at least for a winner that has no epoch to choose."""

    def __call__(
        self, data: SearchData, trials: Sequence[WinningTrial], held_out: Mapping[str, HeldOut]
    ) -> Conclusion:
        by_trial = [self._members(data, trial) for trial in trials]
        shares = [trial.share for trial in trials]
        members = {
            corpus.name: weighted_members([members[corpus.name] for members in by_trial], shares)
            for corpus in data.corpora
        }
        arrays: Arrays = {}
        for corpus, examples in held_out.items():
            if corpus in members:
                predictions = mean_predictions(members[corpus], examples.features, data.task)
            else:
                general = pooled_members(list(members.values()))
                deployed = mean_predictions(general, examples.features, data.task)
                arrays[f"deployed/{corpus}"] = deployed
                predictions = _after_adaptation(data, general, examples)
            arrays[f"held/{corpus}"] = predictions
        return Conclusion(arrays)

    def _members(self, data: SearchData, trial: WinningTrial) -> Mapping[str, Sequence[Member]]:
        trained = trial.outcome.trained
        curve = trial.outcome.curve
        has_no_epochs = [point.fold for point in curve] == list(range(data.fold_count))
        if self.refit or (self.refit_simple and has_no_epochs):
            earlier = {corpus: model.members[0] for corpus, model in trained.items()}
            return refit(data, trial.recipe, trial.seed, curve, earlier)
        return {corpus: model.members for corpus, model in trained.items()}


def _after_adaptation(data: SearchData, members: Sequence[Member], examples: HeldOut) -> Floats:
    predictions = np.empty((len(examples.features), len(data.task.names)), np.float32)
    for unlabelled, places in examples.adapting:
        adapted = adapted_members(members, unlabelled, data.frontend)
        predictions[places] = mean_predictions(adapted, examples.features.take(places), data.task)
    return predictions
