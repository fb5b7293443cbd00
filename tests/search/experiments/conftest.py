import uuid
from concurrent.futures import Executor, Future
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import eartune
from eartune.search.commands.experiment import KINDS
from eartune.search.executors.base import Workers
from eartune.search.experiments.cell_store import CellStore
from eartune.search.experiments.computing import Computation
from eartune.search.experiments.options import Options
from eartune.search.storage.home import Home
from eartune.search.study.features import StudyExtraction
from eartune.search.study.plan import make_plan
from eartune.search.tracking.runs import Tracker


@pytest.fixture(scope="session")
def site():
    """Makes a synthetic table of 8 speakers, whose class shows in the `telling` features."""

    def make(seed=0, telling=(0, 1), features=12, gap=1.5):
        rng = np.random.default_rng(seed)
        speakers, labels = np.repeat(range(8), 12), np.tile([0, 1], 48)
        values = rng.normal(size=(96, features))
        values[:, list(telling)] += gap * labels[:, None]
        return (
            pd.DataFrame(values)
            .add_prefix("f")
            .assign(
                speaker=[f"s{number}" for number in speakers],
                label=np.array(["calm", "loud"])[labels],
                split=np.array(["train"] * 4 + ["dev"] * 2 + ["test"] * 2)[speakers],
            )
        )

    return make


@pytest.fixture
def study_of(tmp_path):
    def make(tables, **changes):
        corpora = {}
        for number, (name, frame) in enumerate(tables.items()):
            frame.to_csv(path := tmp_path / f"table{number}.csv", index=False)
            corpora[name] = {"table": path, "feature_columns": ["f*"]}
        settings = {"task": "mood", "corpora": corpora, "trials": 2, "folds": 1}
        return eartune.Study(**settings | changes)

    return make


@pytest.fixture
def lay_out(tmp_path):
    def make(kind, study, **options):
        return KINDS[kind](make_plan(study, Home.at(tmp_path / "planned")), Options(**options))

    return make


class ThisProcess(Executor):
    def submit(self, function, /, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


@pytest.fixture
def solve(lay_out, shared_home):
    """Runs an experiment's cells in this process, which spares the workers and the figures."""

    def run(kind, study, **options):
        experiment = lay_out(kind, study, **options)
        plan = experiment.plan
        store = CellStore(plan)
        keys = {cell: store.key(cell) for cell in experiment.cells}
        tracker = Tracker(replace(plan, home=Home.at(shared_home)), uuid.uuid4().hex, kind)
        extraction = StudyExtraction(plan, experiment.trained_rows())
        features = extraction.by_corpus(extraction.finish())
        workers = Workers(ThisProcess(), lambda: 1)
        results = Computation(plan, "test", keys).run(tracker, workers, features)
        findings = experiment.findings(results)
        tables = {table.name: pd.DataFrame(table.rows) for table in findings.tables}
        return SimpleNamespace(
            plan=plan, results=results, rows=findings.rows, notes=findings.notes, tables=tables
        )

    return run


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """MLflow's tables are made once; each test's study has a name of its own."""
    return tmp_path_factory.mktemp("experiments")
