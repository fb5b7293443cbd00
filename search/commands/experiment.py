"""Running an experiment from start to end: lay out, extract, compute, write."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eartune.data_io.errors import InputError, suggestion
from eartune.features.extraction import Extraction
from eartune.search.commands.search import ending, only_one
from eartune.search.executors.extraction import finish
from eartune.search.executors.local import Scheduler, open_workers
from eartune.search.experiments.ablation import Ablation
from eartune.search.experiments.cells import Shelf
from eartune.search.experiments.computing import Computation
from eartune.search.experiments.context import Context
from eartune.search.experiments.cross_corpus import CrossCorpus
from eartune.search.experiments.cross_validation import CrossValidation
from eartune.search.experiments.experiment import Experiment, Row, Table, choices
from eartune.search.experiments.options import options_of
from eartune.search.experiments.selection import Selection
from eartune.search.experiments.writing import check_output, write_findings
from eartune.search.messages.failures import explained
from eartune.search.messages.progress import say
from eartune.search.storage.home import Home, file_name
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
    """Run or resume an experiment. `settings` override the study's `experiment` key."""
    started, kind = time.monotonic(), kind.strip().lower().replace("_", "-")
    if kind not in KINDS:
        hint = suggestion(kind, KINDS) or f" (there are {', '.join(KINDS)})"
        raise InputError(f"there is no experiment {kind}{hint}")
    folder = None if output is None else check_output(Path(output))
    plan = make_plan(study, Home.at(home))
    options = options_of(kind, KINDS[kind].takes, plan.study.experiment, settings)
    if options.trials:
        plan = replace(plan, study=plan.study.model_copy(update={"trials": options.trials}))
    experiment, extraction = KINDS[kind](plan, options), Extraction(plan.corpora, plan.frontend)
    shelf, name = Shelf(plan), plan.study.name
    keys = {cell: shelf.key(cell) for cell in experiment.cells}
    identity = digest([kind, name, options.model_dump_json(), *keys.values()])
    folder = folder or plan.home.path / "experiments" / file_name(name) / f"{kind}-{identity[:8]}"
    with only_one(plan.home, f"experiment {kind}-{identity[:8]} of {name}"):
        computation = Computation(plan, keys)
        say(f"{len(computation.missing)} of {len(set(keys.values()))} cells are to be computed.")
        with open_workers(workers, scheduler) as pool:
            if computation.missing:
                extraction.start(pool.executor)
                computation.start(pool.executor, finish(extraction))
            tracker = Tracker(plan, identity, f"{name}: {kind}")
            with ending(tracker):
                taken = options.model_dump(include=set(experiment.takes), exclude_none=True)
                tracker.log(tracker.run_id, params=taken, tags={"experiment": kind})
                results = computation.finish(tracker)
                findings = experiment.findings(results)
                tables = [*findings.tables, choices(results)]
                main = Table("results", "Results", findings.rows)
                files = write_findings(f"{name}: {kind}", findings, [main, *tables], folder)
                for path in files:
                    tracker.client.log_artifact(tracker.run_id, str(path))
    return ExperimentResult(
        kind,
        name,
        findings.rows,
        {table.name: list(table.rows) for table in tables},
        list(findings.notes),
        files[-1],
        len(computation.missing),
        time.monotonic() - started,
    )
