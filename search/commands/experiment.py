"""Running an experiment from start to end: lay out, extract, compute, write."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eartune.data_io.errors import InputError, suggestion
from eartune.search.engine.launches import only_one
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
    Row,
    choices,
    predictions,
    warnings_of,
)
from eartune.search.experiments.options import options_of
from eartune.search.experiments.selection import Selection
from eartune.search.experiments.writing import check_output, write_findings
from eartune.search.messages.failures import explained
from eartune.search.messages.progress import say
from eartune.search.report.page import Table
from eartune.search.storage.home import Home, file_name
from eartune.search.study.features import StudyExtraction
from eartune.search.study.plan import StudyLike, digest, make_plan
from eartune.search.tracking.runs import Tracker

KINDS: dict[str, type[Experiment]] = {
    "cross-validate": CrossValidation,
    "cross-corpus": CrossCorpus,
    "context": Context,
    "select-features": Selection,
    "ablation": Ablation,
}


@dataclass(frozen=True, repr=False)
class ExperimentResult:
    """What an experiment found."""

    kind: str
    study: str
    rows: list[Row]
    """The result table; each row has `uar` and `macro_f1`."""
    tables: dict[str, list[Row]]
    """The other tables, by the names of their CSV files."""
    notes: list[str]
    report: Path
    """The page; the CSV files and figures lie beside it."""
    computed: int
    """How many cells no earlier run had finished."""
    seconds: float

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"report": str(self.report)}

    def __repr__(self) -> str:
        return f"ExperimentResult({self.kind!r}, {len(self.rows)} rows, {str(self.report)!r})"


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
        The rows of every table, and the path of the page.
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
        if computation.missing:
            # The workers extract and import while this process imports MLflow.
            extraction.start(pool.executor)
            for _ in range(pool.count()):
                pool.executor.submit(warm_up, list(plan.space.features))
        tracker = Tracker(plan, identity, f"{name}: {kind}")
        with tracker.closing():
            taken = options.model_dump(include=set(experiment.takes), exclude_none=True)
            tracker.log(tracker.run_id, params=taken, tags={"experiment": kind})
            features = extraction.by_corpus(finish(extraction)) if computation.missing else []
            results = computation.run(tracker, pool, features)
            findings = experiment.findings(results)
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
        findings.rows,
        {table.name: [dict(row) for row in table.rows] for table in tables},
        list(findings.notes),
        files[-1],
        len(computation.missing),
        time.monotonic() - started,
    )
