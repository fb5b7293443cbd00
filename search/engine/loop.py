"""The search: one coordinator asks, submits, tells, logs and registers; workers only train."""

import json
import math
import shutil
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from eartune.data_io.errors import EartuneError
from eartune.features.cache import cache_folder
from eartune.models.pruning import MOST_PEERS, Point, Pruner
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData
from eartune.models.trial import Outcome, run_trial, trial_seed
from eartune.search.engine.checkpoints import Checkpoints
from eartune.search.engine.ensembles import keepers, winners
from eartune.search.engine.trial_store import Trial, TrialStore
from eartune.search.executors.local import Workers
from eartune.search.messages.progress import progress, say
from eartune.search.storage.journals import writing_ahead
from eartune.search.study.plan import Plan, digest
from eartune.search.tracking.runs import Tracker, curve_metrics

LIVE_SECONDS = 5


@dataclass
class _Running:
    number: int
    recipe: Recipe
    run_id: str
    log: Path
    logged: int = 0
    """How many points of its curve MLflow has."""


@dataclass
class Coordinator:
    plan: Plan
    problem: SearchData
    ledger: TrialStore
    tracker: Tracker
    checkpoints: Checkpoints
    workers: Workers
    _running: dict[Future[Outcome], _Running] = field(default_factory=dict)
    _kept: list[Trial] = field(default_factory=list)
    """The trials that have checkpoints."""

    def run(self, trials: int, deadline: float = math.inf) -> None:
        """Until the study has `trials` finished ones; none starts after the deadline."""
        for number in self.ledger.cut_off:
            for run in self.tracker.children(f"tags.trial = '{number}'"):
                self.tracker.discard(run)
        self._kept = keepers(self.ledger.trials)
        # A copy of the home has the same run, and may be searching too.
        logs = cache_folder() / "running" / digest([str(self.plan.home.path), self.ledger.id])
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir(parents=True)
        try:
            with writing_ahead(self.plan.home), progress("Trials") as update:
                self._loop(trials, deadline, logs, update)
            self._restore()
        finally:
            shutil.rmtree(logs, ignore_errors=True)

    def _restore(self) -> None:
        """Train a winner again whose checkpoint was deleted, or lies in another host's home."""
        chosen = winners(self.ledger.trials, self.plan.ensemble).items()
        for corpus, trial in ((corpus, trial) for corpus, own in chosen for trial in own):
            if not self.checkpoints.folder(trial.number, corpus).exists():
                say(f"Trial {trial.number} has no checkpoint in this home, so it is trained again.")
                recipe = Recipe.from_flat(trial.params)
                seed = trial_seed(self.plan.study.seed, trial.number)
                again = _outcome(
                    self.workers.executor.submit(run_trial, self.problem, recipe, seed)
                )
                if again.state != "complete":
                    raise EartuneError(f"trial {trial.number} failed this time: {again.reason}")
                self.checkpoints.save(trial.number, recipe, again)

    def _loop(
        self, trials: int, deadline: float, logs: Path, update: Callable[[int, int], None]
    ) -> None:
        finished, running, followed = self.ledger.trials, self._running, time.monotonic()
        while True:
            update(len(finished), trials)
            # However short the time, a study needs one trial to have anything to show.
            in_time = time.monotonic() < deadline or not (finished or running)
            if in_time and len(running) < min(self.workers.count(), trials - len(finished)):
                self._start(logs)
                continue
            if not running:
                return
            for future in wait(running, LIVE_SECONDS, FIRST_COMPLETED).done:
                self._finish(running.pop(future), _outcome(future))
            if time.monotonic() - followed >= LIVE_SECONDS:
                followed = time.monotonic()
                self.ledger.hold()
                for trial in running.values():
                    self._follow(trial)

    def _start(self, logs: Path) -> None:
        study = self.plan.study
        number, recipe = self.ledger.ask()
        seed, log = trial_seed(study.seed, number), logs / f"{number}.jsonl"
        run_id = self.tracker.start(
            f"{study.name} #{number}",
            recipe.flat() | {"seed": seed},
            {"trial": number, "model": recipe.model},
        )
        pruner = self._pruner(recipe) if study.prune else None
        future = self.workers.executor.submit(run_trial, self.problem, recipe, seed, pruner, log)
        self._running[future] = _Running(number, recipe, run_id, log)

    def _pruner(self, recipe: Recipe) -> Pruner:
        kind = recipe.model, "+".join(recipe.features)
        peers = (
            trial.curve
            for trial in reversed(self.ledger.trials)
            if trial.state == "complete"
            and (trial.params["model"], trial.params["features"]) == kind
        )
        return Pruner(list(islice(peers, MOST_PEERS)))

    def _follow(self, trial: _Running) -> None:
        """Show a long trial's curve while it grows."""
        lines = trial.log.read_text().split("\n")[:-1] if trial.log.exists() else []
        # A trial that lost its worker starts again, and repeats its points.
        curve = []
        with suppress(ValueError):  # a line that the lost worker left unfinished
            for line in dict.fromkeys(lines):
                curve.append(Point(*json.loads(line)))
        if len(curve) > trial.logged:
            self.tracker.log(trial.run_id, self._curve_metrics(trial, curve))
            trial.logged = len(curve)

    def _curve_metrics(self, trial: _Running, curve: list[Point]) -> list[tuple[str, float, int]]:
        metric, folds = self.plan.study.metric, self.plan.fold_count
        return list(curve_metrics(curve, metric, folds=folds, first=trial.logged))

    def _finish(self, running: _Running, outcome: Outcome) -> None:
        """The trial is told last: up to then, a crash just has it run again."""
        trial = self._trial(running, outcome)
        self._kept = keepers([*self._kept, trial])
        kept = {own.number for own in self._kept}
        if trial.number in kept:
            self.checkpoints.save(trial.number, running.recipe, outcome)
        figures = {"seconds": trial.seconds, **trial_figures(trial, self.plan)}
        metrics = self._curve_metrics(running, trial.curve)
        metrics += [(name, value, 0) for name, value in figures.items()]
        tags = {"state": trial.state} | ({"reason": trial.reason} if trial.reason else {})
        self.tracker.log(trial.run_id, metrics, tags=tags)
        self.tracker.end(trial.run_id, "FAILED" if trial.state == "failed" else "FINISHED")
        self.ledger.tell(trial)
        if trial.number in kept:
            self.checkpoints.keep_only(kept)
        running.log.unlink(missing_ok=True)
        result = (
            trial.state if trial.dev is None else f"dev {self.plan.study.metric} {trial.dev:.3f}"
        )
        say(f"Trial {trial.number}: {result} ({trial.seconds:.1f} s) {trial.reason}".rstrip())

    def _trial(self, running: _Running, outcome: Outcome) -> Trial:
        results: dict[str, Any] = {}
        if outcome.state == "complete":
            results = {"dev": outcome.dev, "fair": outcome.fair, "scores": outcome.scores}
            results["value"] = outcome.value(self.ledger.space)
        params, curve = running.recipe.flat(), list(outcome.curve)
        return Trial(
            running.number,
            outcome.state,
            params,
            running.run_id,
            outcome.seconds,
            curve,
            outcome.reason,
            **results,
        )


def _outcome(future: Future[Outcome]) -> Outcome:
    error = future.exception()
    return future.result() if error is None else Outcome.of_error(error)


def trial_figures(trial: Trial, plan: Plan) -> dict[str, float]:
    if trial.dev is None or trial.fair is None or trial.scores is None:
        return {}
    metric = plan.study.metric
    figures = {f"dev_{metric}": trial.dev, f"fair_{metric}": trial.fair}
    each = trial.scores.items() if len(trial.scores) > 1 else ()
    return figures | {f"dev_{metric}_{corpus}": score for corpus, score in each}


def count_states(trials: list[Trial]) -> dict[str, int]:
    return {"complete": 0, "pruned": 0, "failed": 0} | Counter(trial.state for trial in trials)
