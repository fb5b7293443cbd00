"""Choosing the next trial: the space's portfolio first, then random trials, then TPE."""

import copy
import heapq
import warnings
from collections.abc import Container, Sequence
from typing import NamedTuple

import optuna
from optuna.trial import FrozenTrial, TrialState

from eartune.features.parameters import Domain, Range, Value
from eartune.models.recipe import Recipe
from eartune.models.trial import trial_seed
from eartune.search.engine.trial_store import STATES, Trial
from eartune.search.study.space import Space

RANDOM_TRIALS = 6
# TPE's time grows with the trials that it sees. It models the best 25, and discounts old ones.
SEEN_BEST = 25
SEEN_LATEST = 300
# Where no trial may repeat another, TPE gets this many draws, and chance gets the rest.
TPE_DRAWS = 2
MOST_DRAWS = 50


class Proposal(NamedTuple):
    """A trial that is yet to be run."""

    number: int
    recipe: Recipe
    drawn: FrozenTrial
    """Optuna's form of the recipe, in the sampler's own copy of the study."""


class Sampler:
    """Works on a copy of the study in memory, so that it never waits for a database.

    Each draw is seeded by the trial's number. A resumed search therefore goes on as an unbroken
    one would, and does not repeat its first trials.
    """

    def __init__(
        self, space: Space, seed: int, history: Sequence[FrozenTrial], finished: Sequence[Trial]
    ) -> None:
        self._space = space
        self._seed = seed
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._memory = _BoundedHistory()
        self._study = optuna.create_study(storage=self._memory, direction="maximize")
        self._next_number = len(history)
        self._tried = [Recipe.from_flat(trial.params) for trial in finished if space.is_auto]
        self.cut_off = [trial.number for trial in history if trial.state == TrialState.RUNNING]
        """Trials that are to run again, under their own numbers and with their parameters."""
        merits = {trial.number: trial.result.merit() for trial in finished if trial.result}
        study_id = self._memory.get_study_id_from_name(self._study.study_name)
        for stored in history:
            trial = copy.copy(stored)
            trial.user_attrs = {}
            if trial.number in merits:
                trial.value = merits[trial.number]
            self._memory.create_new_trial(study_id, trial)

    def ask(self) -> Proposal | None:
        """The next trial, or None if the space has nothing new to try."""
        if self.cut_off:
            number = self.cut_off.pop(0)
            return self._accept(number, *self._draw(optuna.Trial(self._study, number)))
        number = self._next_number
        for attempt in range(MOST_DRAWS):
            if attempt == 0 and number < len(self._space.portfolio):
                self._study.enqueue_trial(dict(self._space.portfolio[number]))
            trial = self._study.ask()
            with warnings.catch_warnings(action="ignore"):  # Optuna calls grouped TPE experimental.
                self._study.sampler = self._optuna_sampler(number, attempt)
                recipe, drawn = self._draw(trial)
            if recipe not in self._tried:
                self._next_number += 1
                return self._accept(number, recipe, drawn)
            # TPE passes over failed trials, and this one is never stored.
            self._memory.set_trial_state_values(drawn.number, TrialState.FAIL)
        return None

    def tell(self, proposal: Proposal, trial: Trial) -> None:
        values = [trial.result.merit()] if trial.result else None
        self._memory.set_trial_state_values(proposal.drawn.number, STATES[trial.state], values)

    def _accept(self, number: int, recipe: Recipe, drawn: FrozenTrial) -> Proposal:
        if self._space.is_auto:
            self._tried.append(recipe)
        return Proposal(number, recipe, drawn)

    def _optuna_sampler(self, number: int, attempt: int) -> optuna.samplers.BaseSampler:
        seed = trial_seed(self._seed, number) + attempt
        if attempt >= TPE_DRAWS:
            return optuna.samplers.RandomSampler(seed)
        return optuna.samplers.TPESampler(
            seed=seed,
            n_startup_trials=RANDOM_TRIALS,
            multivariate=True,
            group=True,
            constant_liar=True,
        )

    def _draw(self, trial: optuna.Trial) -> tuple[Recipe, FrozenTrial]:
        def suggest(name: str, domain: Domain) -> Value | None:
            if not isinstance(domain, Range):
                return domain[0] if len(domain) == 1 else trial.suggest_categorical(name, domain)
            if isinstance(domain.low, int) and isinstance(domain.high, int):
                return trial.suggest_int(name, domain.low, domain.high, log=domain.log)
            return trial.suggest_float(name, domain.low, domain.high, log=domain.log)

        recipe = self._space.recipe(suggest)
        return recipe, self._memory.get_trial(trial.number)


class _BoundedHistory(optuna.storages.InMemoryStorage):
    """One study, in which a trial's id is its number. It shows the sampler a bounded history."""

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        trials = super().get_all_trials(study_id, deepcopy, states)
        older = (trial for trial in trials[:-SEEN_LATEST] if trial.state == TrialState.COMPLETE)
        best = heapq.nlargest(SEEN_BEST, older, key=lambda trial: trial.values[0])
        return sorted(best, key=lambda trial: trial.number) + trials[-SEEN_LATEST:]
