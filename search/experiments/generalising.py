"""How a cell of the scheme `general` ends, on a worker: as a study makes `general.TASK`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eartune.data_io.errors import EartuneError
from eartune.models.generalisation import Entry, train_general
from eartune.models.search_data import SearchData
from eartune.search.experiments.conclusions import (
    Arrays,
    Conclusion,
    HeldOut,
    unseen_predictions,
)


@dataclass(frozen=True)
class Generalise:
    """Chooses among the cell's trials by leaving its own corpora out, and predicts unseen ones."""

    most: int
    """How many trials may be averaged."""
    share_speakers: bool

    def __call__(
        self, data: SearchData, trials: Sequence[Entry], held_out: Mapping[str, HeldOut]
    ) -> Conclusion:
        general = train_general(data, trials, most=self.most, share_speakers=self.share_speakers)
        if general is None:
            raise EartuneError("training diverged without one of the cell's corpora")
        arrays: Arrays = {}
        for corpus, examples in held_out.items():
            arrays |= unseen_predictions(data, general.members, general.task, corpus, examples)
        first = trials[general.shares.index(max(general.shares))]
        choice = first.recipe.flat(), data.scores(general.predictions).dev
        return Conclusion(arrays, unseen_task=general.task, choice=choice)
