"""`refit: true`: training a study's winner on train and dev before it is registered."""

from concurrent.futures import Executor, Future
from dataclasses import replace

from eartune.models.classifier import Classifier
from eartune.models.cost import Cost
from eartune.models.member import Member
from eartune.models.profiling import refit_with_cost
from eartune.models.recipe import Recipe
from eartune.search.engine.checkpoints import FolderCheckpoints
from eartune.search.engine.ensembles import Winner, weighted_members
from eartune.search.engine.search import Search
from eartune.search.engine.trial_store import Trial
from eartune.search.messages.progress import say

NOT_REFITTED = "so the winner is registered as the search trained it"


class Refitter:
    """Refits each trial once, however many corpora's winners it is part of."""

    def __init__(
        self, search: Search, checkpoints: FolderCheckpoints, study_seed: int, executor: Executor
    ) -> None:
        self._search = search
        self._checkpoints = checkpoints
        self._study_seed = study_seed
        self._executor = executor
        self._futures: dict[int, Future[tuple[dict[str, list[Member]], Cost]]] = {}

    def refitted(self, classifier: Classifier, winner: Winner) -> tuple[Classifier, Cost] | None:
        """The winner's classifier with new members, and its cost. All that was fitted on dev stays.

        If the refit fails or breaks the limits, the user is told, and the result is None.
        """
        futures = [self._future(trial) for trial in winner.trials]
        try:
            members, costs = zip(*(future.result() for future in futures), strict=True)
        except OSError:
            raise
        except Exception as error:  # A user's own family may raise anything.
            say(f"The refit failed ({type(error).__name__}: {error}), {NOT_REFITTED}.")
            return None
        assert self._search.meter is not None
        cost = self._search.meter.total(winner.trials, costs)
        if not (cost and self._search.limits.allow(cost)):
            say(f"The refitted model breaks the limits ({cost}), {NOT_REFITTED}.")
            return None
        record = classifier.record.model_copy(update={"refit": True})
        groups = [by_corpus[record.corpus] for by_corpus in members]
        weighted = weighted_members(groups, winner.shares)
        return replace(classifier, members=weighted, record=record), cost

    def _future(self, trial: Trial) -> Future[tuple[dict[str, list[Member]], Cost]]:
        if trial.number not in self._futures:
            say(f"Trial {trial.number} is trained again, on train and dev.")
            data = self._search.data
            assert self._search.meter is not None
            earlier = {
                corpus.name: self._checkpoints.load(trial.number, corpus.name).members[0]
                for corpus in data.corpora
            }
            self._futures[trial.number] = self._executor.submit(
                refit_with_cost,
                data,
                Recipe.from_flat(trial.params),
                trial.seed_in(self._study_seed),
                trial.curve,
                earlier,
                self._search.meter.example,
            )
        return self._futures[trial.number]
