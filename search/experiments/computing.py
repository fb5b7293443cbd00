"""Searching the cells that are not stored yet, and giving every cell its MLflow run."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

from eartune.data_io.errors import EartuneError
from eartune.features.extraction import Progress
from eartune.models.generalisation import Entry
from eartune.models.recipe import Recipe
from eartune.models.tasks.kinds import task_settings
from eartune.search.engine.checkpoints import MemoryCheckpoints
from eartune.search.engine.ensembles import Winner
from eartune.search.engine.general import entries_of, general_trials
from eartune.search.engine.loop import curve_folder, run_searches
from eartune.search.engine.search import Budget, Search
from eartune.search.engine.writer import Writer, open_writer
from eartune.search.executors.base import WorkerLost, Workers
from eartune.search.experiments.cell_store import CellStore
from eartune.search.experiments.cells import UNSEEN_PARTS, Cell, CellResult, evaluation
from eartune.search.experiments.conclusions import Conclusion, WinningTrial
from eartune.search.experiments.eliminating import Eliminate
from eartune.search.experiments.generalising import Generalise
from eartune.search.experiments.unlogged import Unlogged
from eartune.search.messages.progress import say
from eartune.search.study.features import CorpusFeatures
from eartune.search.study.plan import Plan, digest
from eartune.search.tracking.runs import Measurement, Tracker


@dataclass
class _OpenCell:
    """A cell whose search has begun, and whose result is not stored yet."""

    key: str
    tracker: Tracker
    checkpoints: MemoryCheckpoints
    winner: Winner | None = None
    conclusion: Future[Conclusion] | None = None


class Computation:
    """An experiment's cells. Two that train and predict alike are computed only once."""

    def __init__(self, plan: Plan, identity: str, keys: Mapping[Cell, str]) -> None:
        self._plan = plan
        self._identity = identity
        self._keys = keys
        self._store = CellStore(plan)
        self._cells: dict[str, Cell] = {}
        for cell, key in keys.items():
            self._cells.setdefault(key, cell)
        stored = {key: self._store.result(key) for key in self._cells}
        self._results = {key: result for key, result in stored.items() if result}
        self.missing = [key for key in self._cells if key not in self._results]
        self._open: dict[Search, _OpenCell] = {}
        self._failures: list[str] = []
        self._earlier_runs: dict[str, Any] = {}

    def run(
        self,
        tracker: Tracker,
        workers: Workers,
        features: Sequence[CorpusFeatures],
        update: Progress = lambda done, total: None,
    ) -> dict[Cell, CellResult]:
        """Every cell's result. `features` are needed only if cells are `missing`."""
        self._earlier_runs = {run.data.tags["cell"]: run for run in tracker.children()}
        with (
            curve_folder(digest([str(self._plan.home.path), self._identity])) as logs,
            open_writer() as writer,
        ):
            self._log_stored_cells(tracker)

            def on_step() -> None:
                self._store_concluded_cells()
                stored = len(self._results) - (len(self._cells) - len(self.missing))
                update(stored + len(self._failures), len(self.missing))

            # A cell's `time` means time on all the workers.
            is_timed = self._plan.study.time is not None
            searches = self._searches(tracker, writer, features)
            for search in run_searches(
                searches, workers, logs, one_at_a_time=is_timed, on_step=on_step
            ):
                self._conclude(search, workers, features)
                if is_timed:
                    self._wait_for_conclusions()
            self._wait_for_conclusions()
        if self._failures:
            raise EartuneError(
                "\n".join(["these cells failed; the rest are kept:", *self._failures])
            )
        return {cell: self._results[key] for cell, key in self._keys.items()}

    def _searches(
        self, tracker: Tracker, writer: Writer, features: Sequence[CorpusFeatures]
    ) -> Iterator[Search]:
        study = self._plan.study
        # The largest cells come first, so that the workers finish together.
        for key in sorted(self.missing, key=lambda key: -self._cells[key].size):
            cell = self._cells[key]
            trials = 1 if cell.space.is_fixed else study.trial_limit
            budget = Budget(time.monotonic(), trials, study.time or math.inf)
            opened = _OpenCell(key, self._cell_tracker(tracker, key), MemoryCheckpoints())
            search = Search(
                cell.name,
                study,
                cell.space,
                cell.search_data(self._plan, features),
                budget,
                self._store.trials(self._identity, key),
                opened.checkpoints,
                opened.tracker,
                writer,
            )
            self._open[search] = opened
            yield search

    def _conclude(
        self, search: Search, workers: Workers, features: Sequence[CorpusFeatures]
    ) -> None:
        """Have a worker predict the held-out examples with the winner of a search."""
        opened = self._open[search]
        cell = self._cells[opened.key]
        # Feature elimination starts from one SVM, not from an ensemble.
        winner = search.winner(workers.executor, alone=isinstance(cell.conclude, Eliminate))
        if winner is None:
            self._fail(search, f"every trial failed; the last: {search.trials[-1].reason}")
            return
        study = self._plan.study
        trials: Sequence[WinningTrial | Entry]
        if isinstance(cell.conclude, Generalise):
            trials = entries_of(general_trials(search.eligible, study), study.seed)
        else:
            trials = [
                WinningTrial(
                    Recipe.from_flat(trial.params),
                    trial.seed_in(study.seed),
                    opened.checkpoints.outcomes[trial.number],
                    share,
                )
                for trial, share in zip(winner.trials, winner.shares, strict=True)
            ]
        held_out = cell.held_out(self._plan, features)
        opened.winner = winner
        opened.conclusion = workers.executor.submit(cell.conclude, search.data, trials, held_out)

    def _wait_for_conclusions(self) -> None:
        wait([opened.conclusion for opened in self._open.values() if opened.conclusion])
        self._store_concluded_cells()

    def _store_concluded_cells(self) -> None:
        for search, opened in list(self._open.items()):
            if not (opened.winner and opened.conclusion and opened.conclusion.done()):
                continue
            try:
                conclusion = opened.conclusion.result()
            except WorkerLost as error:
                self._fail(search, str(error))
                continue
            cell = self._cells[opened.key]
            unseen = [self._plan.corpora[index].name for index in cell.adapting]
            result = _result(search, opened.winner, conclusion, unseen)
            self._store.save_result(opened.key, result)
            self._results[opened.key] = result
            self._log_result(opened.tracker, opened.key)
            self._close(search)
            if not isinstance(opened.tracker, Unlogged):
                say(f"Cell {cell.name[:100]}: dev {result.dev:.3f} ({result.seconds:.1f} s)")

    def _fail(self, search: Search, reason: str) -> None:
        opened = self._open[search]
        self._failures.append(f"  {self._cells[opened.key].name}: {reason}")
        opened.tracker.log(opened.tracker.run_id, tags={"state": "failed", "reason": reason})
        opened.tracker.end(opened.tracker.run_id, "FAILED")
        self._close(search)

    def _close(self, search: Search) -> None:
        self._store.forget_trials(self._identity, self._open.pop(search).key)

    def _cell_tracker(self, tracker: Tracker, key: str) -> Tracker:
        """A cell that was cut off goes on under its earlier run. Otherwise it gets a new one."""
        earlier = self._earlier_runs.get(key)
        if earlier and earlier.info.status in ("FAILED", "FINISHED"):
            earlier = None
        return tracker.nested(self._cells[key].name, {"cell": key}, earlier)

    def _log_stored_cells(self, tracker: Tracker) -> None:
        """Another experiment may have computed a cell, which then has no run under this one."""
        for key in self._results:
            earlier = self._earlier_runs.get(key)
            if not (earlier and earlier.info.status == "FINISHED"):
                self._log_result(self._cell_tracker(tracker, key), key)

    def _log_result(self, tracker: Tracker, key: str) -> None:
        if isinstance(tracker, Unlogged):
            return
        cell = self._cells[key]
        result = self._results[key]
        figures = {f"dev_{self._plan.study.metric}": result.dev, "seconds": result.seconds}
        for index in cell.held:
            scored = evaluation(self._plan, cell, result, index)
            suffix = f"_{scored.corpus.name}" if len(cell.held) > 1 else ""
            figures |= {name + suffix: score for name, score in scored.scores.items()}
            if index in cell.adapting:
                for part in UNSEEN_PARTS:
                    unseen = evaluation(self._plan, cell, result, index, part)
                    figures[f"{part}_{unseen.metric}{suffix}"] = unseen.score
        tracker.log(
            tracker.run_id,
            [Measurement(name, value) for name, value in figures.items() if math.isfinite(value)],
            params=cell.facts | result.params,
            tags={"model": result.params["model"], "state": "complete"},
        )
        tracker.end(tracker.run_id)


def _result(
    search: Search, winner: Winner, conclusion: Conclusion, unseen: Sequence[str]
) -> CellResult:
    dev = {f"dev/{corpus.name}": winner.clean_predictions(corpus) for corpus in search.data.corpora}
    data = search.data
    tasks = {corpus.name: winner.task(data, corpus) for corpus in data.corpora}
    if conclusion.unseen_task:
        tasks |= dict.fromkeys(unseen, conclusion.unseen_task)
    params, dev_score = conclusion.choice or (winner.trials[0].params, winner.dev)
    warnings = [conclusion.warning, *(trial.warning for trial in winner.trials)]
    return CellResult(
        params,
        dev_score,
        sum(trial.seconds for trial in search.trials),
        dev | conclusion.arrays,
        {name: task_settings(task) for name, task in tasks.items()},
        next(filter(None, warnings), ""),
    )
