"""Running the cells that are not on the shelf yet, and giving every cell its MLflow run."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future, as_completed

from eartune.data_io.errors import EartuneError
from eartune.features.extraction import Features
from eartune.search.executors.local import WorkerLost
from eartune.search.experiments.cells import Cell, Shelf, evaluation, job_of
from eartune.search.experiments.tuning import CellFailed, Done, run_job
from eartune.search.messages.progress import progress, say
from eartune.search.study.plan import Plan
from eartune.search.tracking.runs import Tracker


class Computation:
    """Cells with one key, such as two that train on the same corpus, are computed once."""

    def __init__(self, plan: Plan, keys: Mapping[Cell, str]) -> None:
        self._plan, self._keys, self._shelf = plan, keys, Shelf(plan)
        self._cells = {key: cell for cell, key in reversed(list(keys.items()))}
        stored = {key: self._shelf.get(key) for key in self._cells}
        self._done = {key: done for key, done in stored.items() if done}
        self.missing = [key for key in dict.fromkeys(keys.values()) if key not in self._done]
        self._running: dict[Future[Done], str] = {}

    def start(self, executor: Executor, features: Sequence[Features]) -> None:
        # The largest first, so that the workers finish together.
        for key in sorted(self.missing, key=lambda key: -self._cells[key].size):
            job = job_of(self._plan, self._cells[key], features)
            self._running[executor.submit(run_job, job)] = key

    def finish(self, tracker: Tracker) -> dict[Cell, Done]:
        """A cell's run is made once it has ended, so a stop leaves none running."""
        logged = set()
        for run in tracker.children():
            if run.info.status == "FINISHED":
                logged.add(run.data.tags["cell"])
            else:
                tracker.discard(run)
        for key, done in self._done.items():
            if key not in logged:
                self._log(tracker, key, done)
        failures = []
        with progress("Cells") as update:
            update(0, len(self._running))
            for count, future in enumerate(as_completed(self._running), 1):
                key = self._running[future]
                name = self._cells[key].name
                try:
                    done = future.result()
                except (CellFailed, WorkerLost) as error:
                    failures.append(f"  {name}: {error}")
                    tags = {"cell": key, "state": "failed", "reason": error}
                    tracker.end(tracker.start(name, self._cells[key].facts, tags), "FAILED")
                else:
                    self._shelf.put(key, done)
                    self._done[key] = done
                    if key not in logged:
                        self._log(tracker, key, done)
                    say(f"Cell {name[:100]}: dev {done.dev:.3f} ({done.seconds:.1f} s)")
                update(count, len(self._running))
        if failures:
            raise EartuneError("\n".join(["these cells failed; the rest are kept:", *failures]))
        return {cell: self._done[key] for cell, key in self._keys.items()}

    def _log(self, tracker: Tracker, key: str, done: Done) -> None:
        plan, cell = self._plan, self._cells[key]
        figures = {f"dev_{plan.study.metric}": done.dev, "seconds": done.seconds}
        for index in cell.held:
            scored = evaluation(plan, cell, done, index)
            suffix = f"_{scored.corpus.name}" * (len(cell.held) > 1)
            figures |= {f"uar{suffix}": scored.uar, f"macro_f1{suffix}": scored.macro_f1}
        tags = {"cell": key, "model": done.params["model"], "state": "complete"}
        run_id, status = tracker.start(cell.name[:250], cell.facts | done.params, tags), "KILLED"
        try:
            tracker.log(run_id, [(name, value, 0) for name, value in figures.items()])
            status = "FINISHED"
        finally:
            tracker.end(run_id, status)
