"""Running an experiment from start to end: lay out, extract, compute, write."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eartune.data_io.errors import InputError, suggestion
from eartune.search.engine.launches import only_one
from eartune.search.executors.base import Workers
from eartune.search.executors.extraction import finish
from eartune.search.executors.workers import Scheduler, open_workers, warm_up
from eartune.search.experiments.ablation import Ablation
from eartune.search.experiments.cell_store import CellStore
from eartune.search.experiments.computing import Computation
from eartune.search.experiments.context import Context
from eartune.search.experiments.cross_corpus import CrossCorpus
from eartune.search.experiments.cross_validation import CrossValidation
from eartune.search.experiments.experiment import (
    Experiment,
    choices,
    predictions,
    warnings_of,
)
from eartune.search.experiments.options import options_of
from eartune.search.experiments.result import ExperimentResult as ExperimentResult
from eartune.search.experiments.selection import Selection
from eartune.search.experiments.unlogged import Unlogged
from eartune.search.experiments.writing import check_output, write_findings
from eartune.search.messages.failures import explained
from eartune.search.messages.progress import progress, say
from eartune.search.report.page import Table
from eartune.search.storage.home import Home, file_name
from eartune.search.storage.journals import writing_ahead
from eartune.search.study.features import CorpusFeatures, StudyExtraction
from eartune.search.study.plan import StudyLike, digest, make_plan
from eartune.search.tracking.runs import Measurement, Tracker

KINDS: dict[str, type[Experiment]] = {
    "cross-validate": CrossValidation,
    "cross-corpus": CrossCorpus,
    "context": Context,
    "select-features": Selection,
    "ablation": Ablation,
}


@explained()
def run_experiment(
    kind: str,
    study: StudyLike,
    *,
    home: str | Path | None = None,
    output: str | Path | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> ExperimentResult:
    """Run or resume an experiment, and write its tables and figures.

    Args:
        kind: `cross-validate`, `cross-corpus`, `context`, `select-features` or `ablation`.
        study: A `Study`, or the path of its file.
        home: Where results are kept. By default that is `EARTUNE_HOME`, or ./mlruns.
        output: The folder for the tables and figures. By default it is in the home.
        workers: How many trials run at once. By default there is one for each core.
        scheduler: A Dask address or client, on whose cluster the work is to run.
        **settings: These override the study's `experiment` key, such as `folds=5`.

    Returns:
        The rows of every table, and the path of the page. `to_frame()` gives a DataFrame.

    >>> corpora = {"voices": {"manifest": "voices/manifest.csv"}}
    >>> study = Study(name="quick", task="addressee", corpora=corpora, model="ridge", trials=1)
    >>> run_experiment("cross-validate", study, folds=2, workers=1).rows[0]["uar"] > 0.5
    True
    """
    started = time.monotonic()
    kind = kind.strip().lower().replace("_", "-")
    if kind not in KINDS:
        hint = suggestion(kind, KINDS) or f" (there are {', '.join(KINDS)})"
        raise InputError(f"there is no experiment {kind}{hint}")
    folder = None if output is None else check_output(Path(output))
    plan = make_plan(study, Home.at(home))
    options = options_of(kind, KINDS[kind].takes, plan.study.experiment, settings)
    if options.trials:
        plan = replace(plan, study=plan.study.model_copy(update={"trials": options.trials}))
    experiment = KINDS[kind](plan, options)
    extraction = StudyExtraction(plan, experiment.trained_rows())
    for findings_of_corpus in plan.findings.values():
        for finding in findings_of_corpus:
            say(f"Note: {finding.message}")
    name = plan.study.name
    store = CellStore(plan)
    keys = {cell: store.key(cell) for cell in experiment.cells}
    identity = digest([kind, name, options.model_dump_json(), *keys.values()])
    folder = folder or plan.home.path / "experiments" / file_name(name) / f"{kind}-{identity[:8]}"
    with (
        only_one(plan.home, f"experiment {kind}-{identity[:8]} of {name}"),
        open_workers(workers, scheduler) as pool,
    ):
        computation = Computation(plan, identity, keys)
        say(f"{len(computation.missing)} of {len(set(keys.values()))} cells are to be computed.")
        has_work = bool(computation.missing or options.permutations)
        if has_work:
            # The workers extract and import while this process imports MLflow.
            extraction.start(pool.executor)
            for _ in range(pool.count()):
                pool.executor.submit(warm_up, list(plan.space.features))
        tracker = Tracker(plan, identity, f"{name}: {kind}")
        with tracker.closing():
            taken = options.model_dump(include=set(experiment.takes), exclude_none=True)
            tracker.log(tracker.run_id, params=taken, tags={"experiment": kind})
            features = extraction.by_corpus(finish(extraction)) if has_work else []
            with writing_ahead(plan.home), progress("Cells") as update:
                results = computation.run(tracker, pool, features, update)
            findings = experiment.findings(results)
            if isinstance(experiment, CrossValidation) and options.permutations:
                chance = _permuted_scores(experiment, identity, pool, features)
                _log_permuted_scores(tracker, experiment.metric, chance)
                findings = experiment.with_chance(findings, chance)
            findings = replace(findings, notes=[*findings.notes, *warnings_of(results)])
            tables = [*findings.tables, choices(results)]
            main = Table("results", findings.rows, "Results")
            files = write_findings(
                f"{name}: {kind}", findings, [main, *tables], predictions(plan, results), folder
            )
            for path in files:
                tracker.client.log_artifact(tracker.run_id, str(path))
    return ExperimentResult(
        kind,
        name,
        plan.study.metric,
        findings.rows,
        {table.name: [dict(row) for row in table.rows] for table in tables},
        list(findings.notes),
        files[-1],
        len(computation.missing),
        time.monotonic() - started,
    )


def _permuted_scores(
    experiment: CrossValidation, identity: str, pool: Workers, features: Sequence[CorpusFeatures]
) -> list[dict[str, float]]:
    """Each corpus's cross-validated score, for each permutation of the labels."""
    scores = []
    with progress("Permutations") as update:
        for permuted in experiment.permutations():
            store = CellStore(permuted.plan)
            keys = {cell: store.key(cell) for cell in permuted.cells}
            results = Computation(permuted.plan, identity, keys).run(Unlogged(), pool, features)
            scores.append(permuted.pooled_scores(results))
            update(len(scores), experiment.options.permutations)
    return scores


def _log_permuted_scores(tracker: Tracker, metric: str, scores: Sequence[dict[str, float]]) -> None:
    measurements = [
        Measurement(f"permuted_{metric}/{corpus}", score, number)
        for number, by_corpus in enumerate(scores, 1)
        for corpus, score in by_corpus.items()
    ]
    tracker.log(tracker.run_id, measurements)
