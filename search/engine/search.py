"""One search: which trial comes next, which trials are kept, and which of them win."""

import errno
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from eartune.data_io.errors import EartuneError
from eartune.models.cost import Cost
from eartune.models.outcome import Outcome
from eartune.models.profiling import run_trial_with_cost
from eartune.models.pruning import MOST_PEERS, Pruner
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData
from eartune.models.supervision import Supervision
from eartune.models.trial import trial_seed
from eartune.search.engine.checkpoints import Checkpoints
from eartune.search.engine.costs import CostMeter
from eartune.search.engine.ensembles import Winner, best_blend_of, mean_of, shortlist
from eartune.search.engine.recording import Attempt, Recorder
from eartune.search.engine.sampling import Sampler
from eartune.search.engine.trial_store import Trial, TrialStore, ranked
from eartune.search.engine.warm_start import COLD_START, WarmStart
from eartune.search.engine.writer import Writer
from eartune.search.executors.base import WorkerLost
from eartune.search.messages.progress import say
from eartune.search.study.limits import NO_LIMITS
from eartune.search.study.settings import DEFAULT_TRIALS, Study
from eartune.search.study.space import Space
from eartune.search.tracking.runs import Tracker

Running = Future[tuple[Outcome, Cost | None]]
"""A trial on a worker, which comes to its outcome and the cost of its model."""


@dataclass(frozen=True)
class Budget:
    """How far a search may go. Times are in seconds from `started`."""

    started: float
    """When this launch began, by `time.monotonic`."""
    trials: float = math.inf
    """In all, those of earlier launches included."""
    seconds: float = math.inf
    """In all, those of earlier launches included. Trials are cut off when they are spent."""
    timeout: float = math.inf
    """After this many seconds of this launch no trial starts, but running ones finish."""


class Search:
    """The state of one search, which `loop.run_searches` drives.

    A study is one search, and an experiment has one for each cell. They differ in the store and
    the checkpoints that they pass in.
    """

    def __init__(
        self,
        name: str,
        study: Study,
        space: Space,
        data: SearchData,
        budget: Budget,
        store: TrialStore,
        checkpoints: Checkpoints,
        tracker: Tracker,
        writer: Writer,
        announce: Callable[[Trial], None] = lambda trial: None,
        *,
        meter: CostMeter | None = None,
        start: WarmStart = COLD_START,
    ) -> None:
        """`announce` is called for each trial once it is safely stored.

        Only a search with a `meter` measures its trials' costs and keeps to the study's limits.
        """
        self.meter = meter
        self.limits = study.limits if meter else NO_LIMITS
        self._start = start
        self._ensemble_size = study.ensemble_size(len(space.features), data.fold_count)
        self.data = data
        self.checkpoints = checkpoints
        self.running: dict[Running, Attempt] = {}
        self._study = study
        self._space = space
        self._budget = budget
        self._writer = writer
        self._store = store
        self._announce = announce
        self._finished = {trial.number: trial for trial in store.finished}
        self._kept = shortlist(self.eligible, is_auto=space.is_auto)
        self._earlier_seconds = store.elapsed
        self._sampler = Sampler(
            space,
            study.seed,
            store.history,
            store.finished,
            start=start,
            limits=self.limits,
            is_affordable=self._is_affordable,
        )
        self._is_exhausted = False
        self._recorder = Recorder(name, data, store, checkpoints, tracker, self._recorded)
        self._recorder.discard_unfinished_runs(self._sampler.cut_off)
        checkpoints.keep_only({trial.number for trial in self._kept})

    @property
    def trials(self) -> list[Trial]:
        """The finished trials, in the order of their numbers."""
        return sorted(self._finished.values(), key=lambda trial: trial.number)

    @property
    def eligible(self) -> list[Trial]:
        """The trials that may win: those that are complete, and within the limits."""
        return list(filter(self._is_eligible, self.trials))

    @property
    def elapsed(self) -> float:
        """The seconds that this launch and earlier ones have spent."""
        return self._earlier_seconds + time.monotonic() - self._budget.started

    def progress(self) -> tuple[int, int]:
        """How much is done out of how much: trials, or seconds if only those bound the search."""
        if math.isfinite(self._budget.trials):
            return len(self._finished), int(self._budget.trials)
        return int(min(self.elapsed, self._budget.seconds)), int(self._budget.seconds)

    def seconds_left(self) -> float:
        """For trials. A refit takes about as long as the winner's slowest, which is set aside."""
        leaders = self._kept[: self._ensemble_size] if self._study.refit else []
        refit_seconds = max((trial.seconds for trial in leaders), default=0)
        return self._budget.seconds - self.elapsed - refit_seconds

    def wants_trial(self) -> bool:
        """Whether the budget allows another trial to start now."""
        budget = self._budget
        begun = len(self._finished) + len(self.running)
        if begun == 0:
            return True  # However short the time, a search needs one trial to show anything.
        if self._is_exhausted or begun >= budget.trials:
            return False
        if math.isinf(budget.trials) and begun >= DEFAULT_TRIALS and not self._has_result():
            return False  # Every trial has failed, and the rest of the time would be wasted.
        return self.seconds_left() > 0 and time.monotonic() - budget.started < budget.timeout

    def start_trial(self, executor: Executor, log: Path) -> None:
        """Hand the next trial to a worker, which writes its curve to `log` as it grows."""
        proposal = self._sampler.ask()
        if proposal is None:
            self._is_exhausted = True
            return
        seed = self._inherited_seed(proposal.number)
        pruner = Pruner()  # An earlier winner is always trained to its end.
        if seed is None:
            seed = trial_seed(self._study.seed, proposal.number)
            pruner = self._pruner(proposal.recipe)
        is_only_hope = not self.running and not self._has_result()
        seconds = math.inf if is_only_hope else self.seconds_left()
        supervision = Supervision(pruner, seconds, log)
        example = self.meter.example if self.meter else None
        future = executor.submit(
            run_trial_with_cost, self.data, proposal.recipe, seed, supervision, example
        )
        self.running[future] = attempt = Attempt(proposal, seed, log)
        self._writer.submit(partial(self._recorder.record, attempt))

    def finish_trial(self, future: Running) -> None:
        """Take in the outcome of a trial that has ended."""
        attempt = self.running.pop(future)
        outcome, model_cost = _result_of(future)
        cost = None
        if self.meter and model_cost:
            cost = self.meter.features.of(attempt.proposal.recipe.features) + model_cost
        trial = Trial(
            number=attempt.proposal.number,
            state=outcome.state,
            params=attempt.proposal.recipe.flat(),
            run_id="",
            seconds=outcome.seconds,
            curve=list(outcome.curve),
            reason=outcome.reason,
            result=outcome.scores,
            elapsed=self.elapsed,
            warning=outcome.warning,
            cost=cost,
            model_cost=model_cost,
            inherited_seed=self._inherited_seed(attempt.proposal.number),
        )
        self._sampler.tell(attempt.proposal, trial)
        self._finished[trial.number] = trial
        if self._is_eligible(trial):
            self._kept = shortlist([*self._kept, trial], is_auto=self._space.is_auto)
        self.checkpoints.wanted = {kept.number for kept in self._kept}
        attempt.ending = trial, outcome
        self._writer.submit(partial(self._recorder.record, attempt))
        self._writer.submit(self.checkpoints.drop_unwanted)

    def show_running_trials(self) -> None:
        """Log the curves of long trials so far, and keep the search from other hosts."""
        self._writer.submit(self._store.hold)
        for attempt in self.running.values():
            self._writer.submit(partial(self._recorder.record, attempt))

    def winner(
        self, executor: Executor | None, corpus: str | None = None, *, alone: bool = False
    ) -> Winner | None:
        """The best ensemble, or the best trial `alone`, on one corpus or by the objective.

        Trials that have lost their checkpoints are trained again on `executor`, or passed over
        without one. There is no winner if every trial failed or broke the limits.
        """
        self._writer.flush()
        size = 1 if alone else self._ensemble_size
        is_blended = self._space.is_auto and size > 1
        candidates = ranked((self._finished[trial.number] for trial in self._kept), corpus)
        if not is_blended:
            candidates = self._best_that_fit(candidates, size)
        lost = [trial for trial in candidates if not self.checkpoints.has(trial.number)]
        if executor:
            self._train_again(lost, executor)
        else:
            candidates = [trial for trial in candidates if trial not in lost]
        if not candidates:
            return None
        data = replace(self.data, target=corpus or self.data.target)
        if not is_blended:
            return mean_of(candidates, self.checkpoints, data)
        # Each candidate is within the limits by itself, so a blend of one always is.
        for most in range(size, 0, -1):
            blend = best_blend_of(candidates, self.eligible, self.checkpoints, data, most=most)
            if self._fit_together(blend.trials):
                break
        return blend

    def _best_that_fit(self, candidates: Sequence[Trial], size: int) -> list[Trial]:
        """The top candidates, passing over each that would take the ensemble past the limits."""
        chosen: list[Trial] = []
        for trial in candidates:
            if len(chosen) < size and self._fit_together([*chosen, trial]):
                chosen.append(trial)
        return chosen

    def _fit_together(self, trials: Sequence[Trial]) -> bool:
        return self.meter is None or self.limits.allow(self.meter.total(trials))

    def _is_affordable(self, recipe: Recipe) -> bool:
        return self.meter is None or self.limits.allow(self.meter.features.of(recipe.features))

    def _is_eligible(self, trial: Trial) -> bool:
        return trial.result is not None and self.limits.allow(trial.cost)

    def _has_result(self) -> bool:
        return bool(self._kept) or any(trial.result for trial in self._finished.values())

    def _inherited_seed(self, number: int) -> int | None:
        first = self._start.first
        return first[number].seed if number < len(first) else None

    def _train_again(self, trials: list[Trial], executor: Executor) -> None:
        futures = {}
        for trial in trials:
            say(f"Trial {trial.number} has no checkpoint in this home, so it is trained again.")
            recipe = Recipe.from_flat(trial.params)
            seed = trial.seed_in(self._study.seed)
            future = executor.submit(
                run_trial_with_cost, self.data, recipe, seed, Supervision(), None
            )
            futures[future] = trial.number, recipe
        for future, (number, recipe) in futures.items():
            outcome, _ = _result_of(future)
            if outcome.state != "complete":
                raise EartuneError(f"trial {number} failed this time: {outcome.reason}")
            self.checkpoints.save(number, recipe, outcome)

    def _pruner(self, recipe: Recipe) -> Pruner:
        if not self._study.prune:
            return Pruner()
        kind = recipe.model, "+".join(recipe.features)
        latest_first = chain(reversed(self._finished.values()), reversed(self._start.known))
        peers = (
            trial.curve
            for trial in latest_first
            if (trial.params["model"], trial.params["features"]) == kind
            and self._is_eligible(trial)
        )
        return Pruner(list(islice(peers, MOST_PEERS)))

    def _recorded(self, trial: Trial) -> None:
        self._finished[trial.number] = trial  # It now has the id of its run.
        self._announce(trial)


def _result_of(future: Running) -> tuple[Outcome, Cost | None]:
    """A trial's own fault fails it alone.

    A full disk or bad input would fail every trial. Those errors are raised to stop the search,
    and the trial is run again when the search resumes.
    """
    error = future.exception()
    if error is None:
        return future.result()
    lacked_memory = isinstance(error, WorkerLost) or getattr(error, "errno", None) == errno.ENOMEM
    if isinstance(error, OSError | EartuneError) and not lacked_memory:
        raise error
    return Outcome("failed", reason=f"{type(error).__name__}: {error}"), None
