import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import eartune
from eartune.models.pruning import Pruner
from eartune.search.engine.search import Search


def dump(home):
    with closing(sqlite3.connect(home / "mlflow.db")) as runs:
        return list(runs.iterdump()), eartune.list_trials(home=home)


def test_a_network_repeats_its_curve_and_new_seeds_give_its_spread(cli, home):
    before, trial = dump(home), eartune.list_trials("lstm", home=home)[-1]
    words = ["--seeds", 3, "--workers", 1, "--home", home, "--json"]
    status, out, _ = cli("rerun", trial.run_id, *words)
    result = json.loads(out)
    assert status == 0 and result["same"] and result["dev"] == trial.dev
    assert result["curve"] == [point.score for point in trial.curve]
    scores = np.array([entry["dev"] for entry in result["seeds"]])
    assert len({entry["seed"] for entry in result["seeds"]}) == 3
    spread = {"mean": scores.mean(), "std": scores.std(ddof=1)}
    assert result["spread"] == pytest.approx(spread | {"min": scores.min(), "max": scores.max()})
    assert dump(home) == before


@pytest.fixture(scope="module")
def table_project(tmp_path_factory, searched_home):
    """Trial 0 is complete; trial 1 met peers that it could not match, and was pruned."""
    folder, chance = tmp_path_factory.mktemp("project"), np.random.default_rng(0)
    shutil.copytree(searched_home, folder / "mlruns")
    features = {f"f{at}": chance.normal(np.arange(120) % 2) for at in range(3)}
    rows = pd.DataFrame({"label": ["a", "b"] * 60, "speaker": np.arange(120) // 12, **features})
    rows.to_csv(folder / "rows.csv", index=False)
    corpus = {"table": folder / "rows.csv", "feature_columns": "f*", "test": ["9"]}
    study = eartune.Study(name="t", task="kind", corpora={"rows": corpus}, folds=3, trials=2)

    def pruner(self, recipe):
        curves = [trial.curve for trial in self.trials] * 4
        return Pruner([[point._replace(score=1) for point in curve] for curve in curves])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Search, "_pruner", pruner)
        eartune.run_study(study, home=folder / "mlruns", workers=1)
    return folder


@pytest.fixture
def moved(table_project, tmp_path):
    return shutil.copytree(table_project, tmp_path / "moved")


def test_a_pruned_trial_stops_at_its_cut_whatever_became_of_the_test_part(moved):
    rows = pd.read_csv(moved / "rows.csv", dtype=str)
    rows.loc[rows["speaker"] == "9", "f0"] = "1000"
    rows.to_csv(moved / "rows.csv", index=False)
    result = eartune.rerun("t #1", seeds=2, home=moved / "mlruns", workers=1)
    assert (result.state, len(result.curve), result.dev) == ("pruned", 2, None)
    assert result.same and result.curve == result.trial.curve
    assert len(result.seeds) == 2 and 0.5 < result.spread["min"] <= 1


def test_a_score_that_is_not_repeated_fails_the_command(cli, moved):
    with closing(sqlite3.connect(moved / "mlruns/optuna.db")) as database, database:
        change = "json_set(value_json, '$.result.dev', 0.125)"
        database.execute(f"UPDATE trial_user_attributes SET value_json = {change}")
    status, out, _ = cli("rerun", "t/0", "--home", moved / "mlruns")
    assert status == 1 and "but the record has dev uar 0.1250" in out


def test_changed_data_and_unknown_trials_are_refused(cli, moved):
    rows = pd.read_csv(moved / "rows.csv", dtype=str)
    rows.loc[4, "label"] = "b"
    rows.to_csv(moved / "rows.csv", index=False)
    for run, message in ("t/0", "row 6"), ("t/7", "the last is 1"), ("f" * 32, "STUDY/NUMBER"):
        status, _, error = cli("rerun", run, "--home", moved / "mlruns")
        assert status == 2 and message in error and "resume" not in error
