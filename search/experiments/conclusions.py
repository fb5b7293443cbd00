"""How a cell ends, on a worker: its winner predicts examples whose labels it is never given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Indices
from eartune.features.extraction import Features
from eartune.models.adaptation import adapted_members, normalised_members
from eartune.models.blending import blend
from eartune.models.generalisation import pooled_members, pooled_task, usual_outputs
from eartune.models.member import Member, mean_predictions
from eartune.models.outcome import Outcome
from eartune.models.recipe import Recipe
from eartune.models.refit import refit
from eartune.models.search_data import SearchData
from eartune.models.tasks.task import Task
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
    unseen_task: Task | None = None
    """With the thresholds or intervals for the corpora that the cell did not train on."""
    choice: tuple[dict[str, Any], float] | None = None
    """The parameters and the dev score of its model, where that is not the search's winner."""


Conclude = Callable[[SearchData, Sequence[Any], Mapping[str, HeldOut]], Conclusion]
"""From a cell's data, its chosen trials and its held-out examples by corpus, to its results."""


@dataclass(frozen=True)
class Predict:
    """Gives `held/CORPUS`, the winner's predictions for that corpus's held-out examples.

    An unseen corpus gets all of `unseen_predictions`.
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
        for corpus in held_out.keys() & members.keys():
            features = held_out[corpus].features
            arrays[f"held/{corpus}"] = mean_predictions(members[corpus], features, data.task)
        unseen = [corpus for corpus in held_out if corpus not in members]
        if not unseen:
            return Conclusion(arrays)

        dev_predictions = [
            [trial.outcome.trained[corpus.name].predictions for corpus in data.corpora]
            for trial in trials
        ]
        task = pooled_task(data, blend(dev_predictions, shares))
        pooled = pooled_members(list(members.values()))
        for corpus in unseen:
            arrays |= unseen_predictions(data, pooled, task, corpus, held_out[corpus])
        return Conclusion(arrays, unseen_task=task)

    def _members(self, data: SearchData, trial: WinningTrial) -> Mapping[str, Sequence[Member]]:
        trained = trial.outcome.trained
        curve = trial.outcome.curve
        has_no_epochs = [point.fold for point in curve] == list(range(data.fold_count))
        if self.refit or (self.refit_simple and has_no_epochs):
            earlier = {corpus: model.members[0] for corpus, model in trained.items()}
            return refit(data, trial.recipe, trial.seed, curve, earlier)
        return {corpus: model.members for corpus, model in trained.items()}


def unseen_predictions(
    data: SearchData, members: Sequence[Member], task: Task, corpus: str, examples: HeldOut
) -> Arrays:
    """A model's predictions for a corpus that it was not trained on, in three ways.

    `deployed/CORPUS` has those of the model as it is. `held/CORPUS` has them after plain
    normalisation by corpus, and `adapted/CORPUS` after all that `eartune adapt` does.
    """
    deployed = mean_predictions(members, examples.features, task)
    normalised = np.empty_like(deployed)
    adapted = np.empty_like(deployed)
    usual = usual_outputs(data)
    for unlabelled, places in examples.adapting:
        scored = examples.features.take(places)
        plain = normalised_members(members, unlabelled, data.frontend, task)
        normalised[places] = mean_predictions(plain, scored, task)
        whole = adapted_members(members, unlabelled, data.frontend, task, usual)
        adapted[places] = mean_predictions(whole, scored, task)
    arrays = {"deployed": deployed, "held": normalised, "adapted": adapted}
    return {f"{part}/{corpus}": predictions for part, predictions in arrays.items()}
