"""Choosing the next trial: an earlier winner, the portfolio, random trials, and then TPE."""

import copy
import heapq
import warnings
from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

import optuna
from optuna import distributions
from optuna.trial import FrozenTrial, TrialState

from eartune.features.parameters import Domain, Range, Value
from eartune.models.recipe import Recipe
from eartune.models.trial import trial_seed
from eartune.search.engine.placement import Placement, place
from eartune.search.engine.trial_store import STATES, Trial
from eartune.search.engine.warm_start import COLD_START, WarmStart
from eartune.search.study.limits import NO_LIMITS, Limits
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
        self,
        space: Space,
        seed: int,
        history: Sequence[FrozenTrial],
        finished: Sequence[Trial],
        *,
        start: WarmStart = COLD_START,
        limits: Limits = NO_LIMITS,
        is_affordable: Callable[[Recipe], bool] = lambda recipe: True,
    ) -> None:
        """It steers away from trials that broke the `limits`, and proposes only the affordable."""
        self._space = space
        self._seed = seed
        self._limits = limits
        self._is_affordable = is_affordable
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._memory = _BoundedHistory()
        self._study = optuna.create_study(storage=self._memory, direction="maximize")
        self._next_number = len(history)
        self._tried = [Recipe.from_flat(trial.params) for trial in finished if space.is_auto]
        self.cut_off = [trial.number for trial in history if trial.state == TrialState.RUNNING]
        """Trials that are to run again, under their own numbers and with their parameters."""
        placements = [place(space, trial.params) for trial in start.known]
        self._openings = [trial.values for trial in start.first]
        self._openings += _untried(space.portfolio, placements)
        for trial, placement in zip(start.known, placements, strict=True):
            self._remember(_as_drawn(placement), trial)
        self._first_id = len(start.known)
        by_number = {trial.number: trial for trial in finished}
        for stored in history:
            self._remember(stored, by_number.get(stored.number))

    def ask(self) -> Proposal | None:
        """The next trial, or None if the space has nothing new to try."""
        if self.cut_off:
            number = self.cut_off.pop(0)
            running = optuna.Trial(self._study, self._first_id + number)
            return self._accept(number, *self._draw(running))
        number = self._next_number
        for attempt in range(MOST_DRAWS):
            if attempt == 0 and number < len(self._openings):
                self._study.enqueue_trial(dict(self._openings[number]))
            trial = self._study.ask()
            with warnings.catch_warnings(action="ignore"):  # Optuna calls grouped TPE experimental.
                self._study.sampler = self._optuna_sampler(number, attempt)
                recipe, drawn = self._draw(trial)
            if recipe not in self._tried and self._is_affordable(recipe):
                self._next_number += 1
                return self._accept(number, recipe, drawn)
            # TPE passes over failed trials, and this one is never stored.
            self._memory.set_trial_state_values(drawn.number, TrialState.FAIL)
        return None

    def tell(self, proposal: Proposal, trial: Trial) -> None:
        """Learn from a trial that has ended."""
        for name, excess in self._constraints(trial).items():
            optuna.Trial(self._study, proposal.drawn.number).set_constraint(name, excess)
        values = [trial.result.merit()] if trial.result else None
        self._memory.set_trial_state_values(proposal.drawn.number, STATES[trial.state], values)

    def _remember(self, drawn: FrozenTrial, trial: Trial | None) -> None:
        """Add a trial of an earlier launch or study. One that was cut off has no `trial`."""
        remembered = copy.copy(drawn)
        remembered.user_attrs = {}
        remembered.system_attrs = dict(drawn.system_attrs)
        if trial:
            remembered.state = STATES[trial.state]
            for name, excess in self._constraints(trial).items():
                remembered.set_constraint(name, excess)
            if trial.result:
                remembered.value = trial.result.merit()
        study_id = self._memory.get_study_id_from_name(self._study.study_name)
        self._memory.create_new_trial(study_id, remembered)

    def _constraints(self, trial: Trial) -> dict[str, float]:
        """TPE ranks a trial whose constraint is above zero after all the others."""
        if trial.cost is None or not self._limits.given:
            return {}
        return {"limits": self._limits.share_used(trial.cost) - 1}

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


def _untried(
    portfolio: Sequence[dict[str, Value]], known: Sequence[Placement]
) -> Iterator[dict[str, Value]]:
    for entry in portfolio:
        if not any(entry.items() <= placement.values.items() for placement in known):
            yield entry


def _as_drawn(placement: Placement) -> FrozenTrial:
    """An earlier study's trial, as if this study had drawn it. Its state is yet to be set."""
    params = placement.searched
    domains = {name: _distribution(placement.domains[name]) for name in params}
    return optuna.create_trial(state=TrialState.PRUNED, params=params, distributions=domains)


def _distribution(domain: Domain) -> distributions.BaseDistribution:
    if not isinstance(domain, Range):
        return distributions.CategoricalDistribution(domain)
    if isinstance(domain.low, int) and isinstance(domain.high, int):
        return distributions.IntDistribution(domain.low, domain.high, log=domain.log)
    return distributions.FloatDistribution(domain.low, domain.high, log=domain.log)


class _BoundedHistory(optuna.storages.InMemoryStorage):
    """One study, in which a trial's id is its number. It shows the sampler a bounded history."""

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        trials = super().get_all_trials(study_id, deepcopy, states)
        older = (trial for trial in trials[:-SEEN_LATEST] if trial.state == TrialState.COMPLETE)
        best = heapq.nlargest(SEEN_BEST, older, key=lambda trial: trial.values[0])
        return sorted(best, key=lambda trial: trial.number) + trials[-SEEN_LATEST:]
