"""`search`: running a study from start to end. It checks, extracts, searches and registers."""

import math
import time
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from eartune.data_io.errors import EartuneError, InputError
from eartune.search.engine.checkpoints import FolderCheckpoints
from eartune.search.engine.launches import only_one
from eartune.search.engine.loop import curve_folder, run_searches
from eartune.search.engine.search import Budget, Search
from eartune.search.engine.studies import format_1_classes, open_study
from eartune.search.engine.trial_store import Trial, count_states, ranked
from eartune.search.engine.writer import open_writer
from eartune.search.executors.base import Workers
from eartune.search.executors.extraction import finish
from eartune.search.executors.workers import Scheduler, open_workers, warm_up
from eartune.search.messages.failures import explained
from eartune.search.messages.progress import progress, say
from eartune.search.registry.registration import register_winners
from eartune.search.registry.versions import Registered, Registry
from eartune.search.storage.home import Home
from eartune.search.storage.journals import writing_ahead
from eartune.search.study.features import StudyExtraction, training_sets
from eartune.search.study.plan import Plan, StudyLike, digest, make_plan
from eartune.search.study.settings import MAX_TRIALS
from eartune.search.study.timing import forecast
from eartune.search.tracking.runs import Tracker
from eartune.search.tracking.views import save_view

REGISTERING_SECONDS = 4
"""What a study's `time` sets aside for the last epochs to end, and the winner to be registered."""


@dataclass(frozen=True, repr=False)
class Result:
    """What a search came to."""

    study: str
    metric: str
    trials: list[Trial]
    """Every finished trial, those of earlier launches included."""
    registered: list[Registered]
    """A version for each corpus."""
    extracted: int
    """How many examples missed the cache."""
    seconds: float
    has_test_part: bool = True

    @property
    def best(self) -> Trial:
        """The single trial with the best dev score."""
        return ranked(self.trials)[0]

    def to_dict(self) -> dict[str, Any]:
        """As `eartune search --json` prints it."""
        best = {key: getattr(self.best, key) for key in ("number", "params", "dev", "run_id")}
        return {
            "study": self.study,
            "trials": count_states(self.trials),
            "best": best,
            "registered": [asdict(version) for version in self.registered],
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
    """Run or resume a study, and register its winner for each corpus.

    Ctrl-C registers the best model so far before it stops the search.

    Args:
        study: A `Study`, or the path of its file.
        home: Where results are kept. By default that is `EARTUNE_HOME`, or ./mlruns.
        trials: The study's total number of trials, in place of the one that it states.
        workers: How many trials run at once. By default there is one for each core.
        scheduler: A Dask address or client, on whose cluster the work is to run.
        timeout: No trial starts after this many seconds.

    Returns:
        The trials, and the versions that were registered.
    """
    started = time.monotonic()
    if trials is not None and not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"trials should be from 1 to {MAX_TRIALS}, not {trials}")
    place = Home.at(home)
    plan = make_plan(study, place, partial(format_1_classes, home=place))
    budget = Budget(
        started,
        trials=trials or plan.study.trial_limit,
        seconds=(plan.study.time or math.inf) - REGISTERING_SECONDS,
        timeout=math.inf if timeout is None else timeout,
    )
    with (
        only_one(plan.home, f"study {plan.study.name}"),
        open_workers(workers, scheduler) as pool,
        open_study(plan) as stored,
    ):
        plan = stored.plan
        extraction = StudyExtraction(plan)
        for findings in plan.findings.values():
            for finding in findings:
                say(f"Note: {finding.message}")
        extraction.start(pool.executor)
        store = stored.launch()
        if plan.study.time and not store.finished:
            say(forecast(plan, extraction.cpu_seconds, pool.count()))
        # The workers extract and import while this process imports MLflow.
        for _ in range(int(min(pool.count(), budget.trials - len(store.finished)))):
            pool.executor.submit(warm_up, list(plan.space.features))
        tracker = Tracker(plan, stored.id, plan.study.name)
        with tracker.closing(), writing_ahead(plan.home), open_writer() as writer:
            _describe(plan, tracker)
            if store.finished:
                _repair_versions(plan)
            corpora = training_sets(plan, extraction.by_corpus(finish(extraction)))
            checkpoints = FolderCheckpoints(plan, stored.id)
            search = Search(
                plan.study.name,
                plan.study,
                plan.space,
                plan.search_data(corpora),
                budget,
                store,
                checkpoints,
                tracker,
                writer,
                announce=partial(_announce, plan.study.metric),
            )
            try:
                _run(plan, stored.id, search, pool)
            except KeyboardInterrupt:
                pool.executor.shutdown()
                for version in register_winners(plan, search, checkpoints, tracker, None):
                    say(f"The best model so far is {version.name} version {version.version}.")
                raise
            registered = register_winners(plan, search, checkpoints, tracker, pool.executor)
            if not registered:
                raise EartuneError(
                    f"every trial failed; the last: {search.trials[-1].reason}\n"
                    "Once that is mended, ask for more `trials`."
                )
    return Result(
        plan.study.name,
        plan.study.metric,
        search.trials,
        registered,
        extraction.misses,
        time.monotonic() - started,
        has_test_part=len(plan.splits[0].test) > 0,
    )


def _run(plan: Plan, study_id: str, search: Search, pool: Workers) -> None:
    with (
        # A copy of the home has the same study, and may be searching too.
        curve_folder(digest([str(plan.home.path), study_id])) as logs,
        progress("Searching") as update,
    ):
        list(run_searches([search], pool, logs, on_step=lambda: update(*search.progress())))


def _announce(metric: str, trial: Trial) -> None:
    result = trial.state if trial.dev is None else f"dev {metric} {trial.dev:.3f}"
    remark = trial.reason or trial.warning
    line = f"Trial {trial.number}: {trial.params['model']}, {result} ({trial.seconds:.1f} s)"
    say(f"{line} {remark}".rstrip())


def _describe(plan: Plan, tracker: Tracker) -> None:
    study = plan.study
    tracker.log(
        tracker.run_id,
        params={"metric": study.metric, "folds": plan.fold_count, "study_seed": study.seed},
        tags={
            "model": ", ".join(study.model),
            "classes": ", ".join(plan.classes),
            "mlflow.note.content": save_view(plan, plan.space, tracker),
        },
    )
    settings = study.model_dump(mode="json") | {"space": plan.space.describe(defaults=True)}
    tracker.client.log_dict(tracker.run_id, settings, "study.yaml")


def _repair_versions(plan: Plan) -> None:
    """Restore what release 0.1.0 overwrote, before the search drops the checkpoints for that."""
    registry = Registry(plan.home)
    for corpus in plan.corpora:
        registry.repair(f"{corpus.name}.{plan.study.task}")
