"""Quick studies of a synthetic table, all in one home and on one thread."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from projects import FIRST_RELEASE, unpack

import eartune
from eartune.search.executors.base import Workers

FEATURES = [f"x{column}" for column in range(20)]


@pytest.fixture(scope="session")
def rows():
    """Twelve speakers with 15 rows each. Every target follows the first columns, with noise."""
    chance = np.random.default_rng(0)
    table = pd.DataFrame(chance.normal(size=(180, len(FEATURES))), columns=FEATURES)
    table["speaker"] = [f"s{row % 12:02}" for row in range(len(table))]
    table["rating"] = (50 + 10 * table.x0 + chance.normal(0, 4, len(table))).round(2)
    table["label"] = np.where(table.x0 + chance.normal(0, 0.7, len(table)) > 0, "yes", "no")
    table["tags"] = np.where(table.x0 > 0, "loud", "soft") + np.where(table.x1 > 0, ";high", "")
    table["diagnosis"] = np.where(table.index % 2, "ill", "control")
    table["noise"] = chance.normal(size=len(table))
    table["x2"] += table.index % 2
    return table


@pytest.fixture(scope="session")
def steered_home(tmp_path_factory):
    return unpack(FIRST_RELEASE, tmp_path_factory.mktemp("steered"))


@pytest.fixture(scope="session")
def worker():
    with ThreadPoolExecutor(1) as thread:
        yield Workers(thread, count=lambda: 1)


@pytest.fixture
def search(steered_home, rows, worker, monkeypatch):
    """Runs a study of the table. Starting a process for each would take most of the time."""
    monkeypatch.setenv("EARTUNE_HOME", str(steered_home))
    for command in ("search", "rerun"):
        module = f"eartune.search.commands.{command}"
        monkeypatch.setattr(f"{module}.open_workers", lambda *_: nullcontext(worker))

    def run(name, label="label", table=rows, options=None, **changes):
        path = steered_home.parent / f"{len(list(steered_home.parent.iterdir()))}.csv"
        table.to_csv(path, index=False)
        source = {"table": path, "feature_columns": FEATURES, "columns": {"label": label}}
        settings = {"name": name, "task": name, "corpora": {"t": source}, "trials": 3, "folds": 3}
        return eartune.run_study(eartune.Study(**settings | changes), **options or {})

    return run
