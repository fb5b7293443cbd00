"""Running a study from start to end: check, extract, search, register."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import Timeout

from eartune.data_io.checks.findings import check_corpus
from eartune.data_io.errors import EartuneError, InputError
from eartune.features.extraction import Extraction
from eartune.search.engine.checkpoints import Checkpoints
from eartune.search.engine.loop import Coordinator, count_states
from eartune.search.engine.trial_store import Trial, TrialStore, open_trial_store, ranked
from eartune.search.executors.extraction import finish
from eartune.search.executors.local import Scheduler, open_workers, warm_up
from eartune.search.messages.failures import RESUME, explained
from eartune.search.messages.progress import say
from eartune.search.registry.registration import register
from eartune.search.registry.versions import Registered
from eartune.search.storage.home import Home
from eartune.search.study.plan import Plan, StudyLike, make_plan
from eartune.search.study.settings import MAX_TRIALS
from eartune.search.tracking.runs import Tracker
from eartune.search.tracking.views import save_view


@dataclass(frozen=True, repr=False)
class Result:
    study: str
    metric: str
    trials: list[Trial]
    registered: list[Registered]
    extracted: int
    """How many examples missed the cache."""
    seconds: float

    @property
    def best(self) -> Trial:
        return ranked(self.trials)[0]

    def to_dict(self) -> dict[str, Any]:
        best = {key: getattr(self.best, key) for key in ("number", "params", "dev", "run_id")}
        return {
            "study": self.study,
            "trials": count_states(self.trials),
            "best": best,
            "registered": [asdict(own) for own in self.registered],
            "extracted": self.extracted,
            "seconds": self.seconds,
        }

    def __repr__(self) -> str:
        return f"Result({self.study!r}, best dev {self.best.dev:.3f}, {self.registered})"


@explained()
def run_study(
    study: StudyLike,
    *,
    home: str | Path | None = None,
    trials: int | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    timeout: float | None = None,
) -> Result:
    """Search until the study has `trials` in all, and register its best checkpoints.

    No trial starts after `timeout` seconds. Ctrl-C registers the best so far before it stops.
    With a `scheduler`, which is a Dask address or client, the work runs on that cluster.
    """
    started = time.monotonic()
    if trials is not None and not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"trials should be from 1 to {MAX_TRIALS}, not {trials}")
    plan = make_plan(study, Home.at(home))
    extraction = Extraction(plan.corpora, plan.frontend)
    for corpus, split in zip(plan.corpora, plan.splits, strict=True):
        for finding in check_corpus(corpus, split, thorough=False):
            say(f"Note: {finding.message}")
    with (
        only_one(plan.home, f"study {plan.study.name}"),
        open_workers(workers, scheduler) as pool,
        open_trial_store(plan) as ledger,
    ):
        checkpoints = Checkpoints(plan, ledger.id)
        trials = trials or plan.study.trials
        extraction.start(pool.executor)
        for _ in range(min(pool.count(), trials - len(ledger.trials))):
            pool.executor.submit(warm_up, list(plan.space.features))
        tracker = Tracker(plan, ledger.id, plan.study.name)
        with ending(tracker):
            _describe(plan, ledger, tracker)
            materials = map(plan.material, plan.corpora, finish(extraction), plan.folds)
            search = Coordinator(
                plan, plan.problem(list(materials)), ledger, tracker, checkpoints, pool
            )
            try:
                search.run(trials, started + (math.inf if timeout is None else timeout))
            except KeyboardInterrupt:
                pool.executor.shutdown()
                register(plan, ledger, tracker, checkpoints)
                raise
            registered = register(plan, ledger, tracker, checkpoints)
            if not registered:
                raise EartuneError(
                    f"every trial failed; the last: {ledger.trials[-1].reason}\n"
                    "Once that is mended, ask for more `trials`."
                )
    seconds = time.monotonic() - started
    finished = sorted(ledger.trials, key=lambda trial: trial.number)
    return Result(
        plan.study.name, plan.study.metric, finished, registered, extraction.misses, seconds
    )


@contextmanager
def only_one(home: Home, what: str) -> Iterator[None]:
    """A second launch waits for the first, and then finds its work done."""
    lock = home.lock(what)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"The {what} is already running; waiting for it to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def ending(tracker: Tracker) -> Iterator[None]:
    """End the parent run, and any child that was cut off, as the block ends."""
    try:
        yield
    except BaseException as error:
        stopped = isinstance(error, KeyboardInterrupt)
        with suppress(Exception):  # the first error is the one to show; a resume tidies up
            tracker.close("KILLED" if stopped else "FAILED")
        if stopped:
            say(f"Stopped. {RESUME}")
        raise
    tracker.close("FINISHED")


def _describe(plan: Plan, ledger: TrialStore, tracker: Tracker) -> None:
    study = plan.study
    tracker.log(
        tracker.run_id,
        params={"metric": study.metric, "folds": plan.fold_count, "study_seed": study.seed},
        tags={"model": ", ".join(study.model), "classes": ", ".join(plan.classes)},
    )
    description = save_view(plan, ledger.space, tracker)
    tracker.log(tracker.run_id, tags={"mlflow.note.content": description})
    settings = study.model_dump(mode="json") | {"space": ledger.space.describe(defaults=True)}
    tracker.client.log_dict(tracker.run_id, settings, "study.yaml")
