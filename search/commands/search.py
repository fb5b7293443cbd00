"""`search`: running a study from start to end. It checks, extracts, searches and registers."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError

from eartune.data_io.errors import EartuneError, InputError
from eartune.search.engine.checkpoints import FolderCheckpoints
from eartune.search.engine.costs import CostMeter, FeatureCosts, affordable_sets, typical_example
from eartune.search.engine.general import SHARE_OF_TIME, has_general_model
from eartune.search.engine.launches import only_one
from eartune.search.engine.loop import curve_folder, run_searches
from eartune.search.engine.search import Budget, Search
from eartune.search.engine.studies import format_1_classes, open_study
from eartune.search.engine.trial_store import Trial
from eartune.search.engine.writer import open_writer
from eartune.search.executors.base import Workers
from eartune.search.executors.extraction import finish
from eartune.search.executors.workers import Scheduler, open_workers, warm_up
from eartune.search.messages.failures import explained
from eartune.search.messages.listing import Listing
from eartune.search.messages.progress import progress, say
from eartune.search.registry.registration import register_winners
from eartune.search.registry.versions import Registered, Registry
from eartune.search.report.result import Result
from eartune.search.report.summary import summarise
from eartune.search.storage.home import Home
from eartune.search.storage.journals import writing_ahead
from eartune.search.study.features import StudyExtraction, training_sets
from eartune.search.study.limits import Limits
from eartune.search.study.plan import Plan, StudyLike, digest, make_plan
from eartune.search.study.settings import MAX_TRIALS, Study, complaint
from eartune.search.study.timing import forecast
from eartune.search.tracking.runs import Tracker
from eartune.search.tracking.views import save_view

REGISTERING_SECONDS = 4
"""What a study's `time` sets aside for the last epochs to end, and the winner to be registered."""


@explained()
def run_study(
    study: StudyLike,
    *,
    home: str | Path | None = None,
    trials: int | None = None,
    time: float | str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    timeout: float | None = None,
) -> Result:
    """Run or resume a study, and register its winner for each corpus.

    Ctrl-C registers the best model so far before it stops the search.

    Args:
        study: A `Study`, or the path of its file.
        home: Where results are kept. By default that is `EARTUNE_HOME`, or ./mlruns.
        trials: The study's total number of trials, in place of the one that it states. Unless
            `time` is given too, this launch then has the study's whole time anew.
        time: The study's total time, in place of the one that it states: seconds, or `5 min`.
        workers: How many trials run at once. By default there is one for each core.
        scheduler: A Dask address or client, on whose cluster the work is to run.
        timeout: No trial starts after this many seconds.

    Returns:
        The trials, what they show, and the versions that were registered.

    >>> result = run_study("svm.yaml", workers=1)
    >>> len(result.trials), result.registered[0].name
    (3, 'voices.addressee')
    """
    started = monotonic()
    if trials is not None and not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"trials should be from 1 to {MAX_TRIALS}, not {trials}")
    seconds = _read_time(time)
    place = Home.at(home)
    plan = make_plan(study, place, partial(format_1_classes, home=place))
    if seconds:
        plan = replace(plan, study=plan.study.model_copy(update={"time": seconds}))
    budget = Budget(
        started,
        trials=trials or plan.study.trial_limit,
        seconds=_searching_seconds(plan),
        timeout=math.inf if timeout is None else timeout,
    )
    with (
        only_one(plan.home, f"study {plan.study.name}"),
        open_workers(workers, scheduler) as pool,
        open_study(plan) as stored,
    ):
        plan = stored.plan
        costs = FeatureCosts(plan, pool.executor)
        if plan.study.limits.given:
            affordable = affordable_sets(plan, costs)
            # A study that has begun may have a trial to finish on any of its feature sets.
            if stored.is_new:
                plan = replace(plan, frontend=plan.frontend.only(affordable))
        extraction = StudyExtraction(plan)
        for findings in plan.findings.values():
            for finding in findings:
                say(f"Note: {finding.message}")
        extraction.start(pool.executor)
        costs.start()
        store = stored.launch()
        if trials and not seconds:
            budget = replace(budget, seconds=budget.seconds + store.elapsed)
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
            features = extraction.by_corpus(finish(extraction))
            costs.wait()
            checkpoints = FolderCheckpoints(plan, stored.id)
            search = Search(
                plan.study.name,
                plan.study,
                plan.space,
                plan.search_data(training_sets(plan, features)),
                budget,
                store,
                checkpoints,
                tracker,
                writer,
                announce=partial(_announce, plan.study.metric, plan.study.limits),
                meter=CostMeter(costs, typical_example(plan, features[0].clean)),
                start=stored.start,
            )
            try:
                _run(plan, stored.id, search, pool)
                _announce_lack_of_time(search, budget, earlier_trials=len(store.finished))
                registered = register_winners(plan, search, checkpoints, tracker, pool.executor)
            except KeyboardInterrupt:
                pool.executor.shutdown()
                registered = register_winners(plan, search, checkpoints, tracker, None)
                _announce_interruption(plan, search, registered)
                stored.remember_winner(_trials_of(registered))
                raise
            if not registered:
                raise EartuneError(_why_no_winner(search))
            stored.remember_winner(_trials_of(registered))
            summary = summarise(stored.load(), search, plan.space, stored.start.known)
    return Result(
        plan.study.name,
        plan.study.metric,
        Listing(search.trials),
        Listing(registered),
        extraction.misses,
        monotonic() - started,
        summary,
        plan.study.limits,
        has_test_part=len(plan.splits[0].test) > 0,
    )


def _read_time(time: float | str | None) -> float | None:
    """Seconds, from anything that a study's `time` may be."""
    field = Study.model_fields["time"]
    time_type: Any = Annotated[field.annotation, field]
    try:
        return TypeAdapter(time_type).validate_python(time)
    except ValidationError as error:
        raise InputError(f"time {complaint(error.errors()[0])}") from None


def _searching_seconds(plan: Plan) -> float:
    """The study's `time`, less what is needed after the last trial."""
    seconds = plan.study.time or math.inf
    if has_general_model(plan):
        seconds *= 1 - SHARE_OF_TIME
    return seconds - REGISTERING_SECONDS


def _run(plan: Plan, study_id: str, search: Search, pool: Workers) -> None:
    with (
        # A copy of the home has the same study, and may be searching too.
        curve_folder(digest([str(plan.home.path), study_id])) as logs,
        progress("Searching") as update,
    ):
        list(run_searches([search], pool, logs, on_step=lambda: update(*search.progress())))


def _announce(metric: str, limits: Limits, trial: Trial) -> None:
    result = trial.state if trial.dev is None else f"dev {metric} {trial.dev:.3f}"
    remark = trial.reason or trial.warning
    if trial.cost and not limits.allow(trial.cost):
        remark = f"It breaks the limits, with {trial.cost}."
    line = f"Trial {trial.number}: {trial.params['model']}, {result} ({trial.seconds:.1f} s)"
    say(f"{line} {remark}".rstrip())


def _announce_lack_of_time(search: Search, budget: Budget, *, earlier_trials: int) -> None:
    """A study that only its time bounds is meant to use it up, and needs no word on that."""
    done = len(search.trials)
    if done >= budget.trials or search.seconds_left() > 0:
        return
    if done == earlier_trials:
        what = "The study's time was already spent, so no trial was run."
    elif math.isfinite(budget.trials):
        what = f"The study's time ran out after {done} of {budget.trials:.0f} trials."
    else:
        return
    say(
        f"{what} To go on, raise its total with `--time`, or give `--trials` alone, which grants "
        "the study's time anew."
    )


def _announce_interruption(plan: Plan, search: Search, registered: list[Registered]) -> None:
    if not registered:
        wanted = "complete trial within the limits" if search.limits.given else "complete trial"
        say(f"Nothing was registered, since there is no {wanted} yet.")
        return
    say(f"This is the best model so far, of {len(search.trials)} finished trials:")
    for version in registered:
        say(str(version))
    if plan.study.refit and not all(version.refit for version in registered):
        say("It was not refitted. Resuming the study does that.")


def _trials_of(registered: list[Registered]) -> list[int]:
    return list(dict.fromkeys(number for version in registered for number in version.trials))


def _why_no_winner(search: Search) -> str:
    limits = search.limits
    if not any(trial.result for trial in search.trials):
        return (
            f"every trial failed; the last: {search.trials[-1].reason}\n"
            "Once that is mended, ask for more `trials`."
        )
    costs = {trial.number: trial.cost for trial in search.trials if trial.cost}
    if not costs:
        return "no trial's cost was measured, so none can meet the limits: ask for more `trials`"
    nearest = min(costs, key=lambda number: limits.share_used(costs[number]))
    return (
        f"no trial is within the limits ({limits}), so nothing was registered. The nearest is "
        f"trial {nearest}, with {costs[nearest]}.\n"
        "Raise the limits or ask for more `trials`, and run the study again: its trials are kept."
    )


def _describe(plan: Plan, tracker: Tracker) -> None:
    study = plan.study
    params = {"metric": study.metric, "folds": plan.fold_count, "study_seed": study.seed}
    if study.decide_by:
        params["decide_by"] = study.decide_by.lower()
    tracker.log(
        tracker.run_id,
        params=params,
        tags={
            "kind": study.kind,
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
