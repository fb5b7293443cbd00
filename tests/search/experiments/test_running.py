import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import yaml
from audit import wait_until

import eartune
from eartune.search.engine.search import Search
from eartune.search.experiments import computing
from eartune.search.experiments.cell_store import CellStore
from eartune.search.storage.home import Home
from eartune.search.tracking.client import open_client


def runs_of(home, study):
    """The runs of the experiments, of their cells, and of the cells' trials."""
    client = open_client(Home.at(home))
    experiment = client.get_experiment_by_name("mood").experiment_id
    runs = client.search_runs([experiment], f"tags.study = '{study}'")
    parents = [run for run in runs if "cell" not in run.data.tags]
    trials = [run for run in runs if "trial" in run.data.tags]
    return parents, [run for run in runs if run not in parents + trials], trials


def test_the_command_writes_tables_figures_and_a_page(site, study_of, cli, shared_home, tmp_path):
    table = site().replace({"label": {"calm": "<b>$x", "loud": "=1+1"}})
    study = study_of({"a": table}, name="command", experiment={"Folds": "3", "windows": [1]})
    (path := tmp_path / "s.yaml").write_text(yaml.dump(study.model_dump(mode="json")))
    out = tmp_path / "out"
    words = "experiment", "cross-validate", path, "--home", shared_home, "--workers", 1, "-o", out
    status, printed, _ = cli(*words, "--all-speakers", "--json")
    result = json.loads(printed)
    (row,) = result["rows"]
    assert (status, row["folds"], row["n"]) == (0, 3, 96)
    assert pd.read_csv(out / "results.csv").iloc[0].to_dict() == pytest.approx(row)
    predicted = pd.read_csv(out / "predictions.csv")
    assert predicted.groupby("speaker")["fold"].nunique().tolist() == [1] * 8
    hits = predicted["truth"] == predicted["label"]
    assert hits.groupby(predicted["truth"]).mean().mean() == pytest.approx(row["uar"])
    assert (out / "uar.png").read_bytes()[:4] == b"\x89PNG"
    assert (out / "uar.pdf").read_bytes()[:4] == b"%PDF"
    assert result["report"] == str(out / "report.html")
    assert "&lt;b&gt;$x" in (out / "report.html").read_text()
    assert "'=1+1" in (out / "classes.csv").read_text()
    _, children, trials = runs_of(shared_home, "command")
    for cell in children:
        scores = [
            trial.data.metrics["dev_uar"]
            for trial in trials
            if trial.data.tags["mlflow.parentRunId"] == cell.info.run_id
        ]
        assert len(scores) == 2 and max(scores) == cell.data.metrics["dev_uar"]
    logged = {int(run.data.params["fold"]): run.data.metrics["uar"] for run in children}
    assert logged == {fold["fold"]: fold["uar"] for fold in result["tables"]["folds"]}


def test_a_stopped_experiment_resumes(site, study_of, shared_home, monkeypatch):
    def run():
        return eartune.run_experiment("cross-validate", study, home=shared_home, workers=1, folds=3)

    def press_ctrl_c(_):
        raise KeyboardInterrupt

    study = study_of({"a": site(5)}, name="stopped")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(computing, "say", press_ctrl_c)  # as the first cell is announced
        run()
    (parent,), cells, _ = runs_of(shared_home, "stopped")
    statuses = [cell.info.status for cell in cells]
    assert parent.info.status == "KILLED"
    assert statuses.count("FINISHED") == 1 and "RUNNING" not in statuses
    resumed, again = run(), run()
    assert (resumed.computed, again.computed) == (2, 0)
    assert resumed.rows == again.rows
    parents, cells, trials = runs_of(shared_home, "stopped")
    assert [run.info.status for run in parents + cells + trials] == ["FINISHED"] * (1 + 3 + 6)


def test_a_cell_goes_on_from_its_last_trial(site, study_of, shared_home, monkeypatch):
    def run(name, home):
        study = study_of({"a": site(6)}, name=name, trials=5)
        return eartune.run_experiment("ablation", study, home=home, workers=1)

    start_trial = Search.start_trial

    def press_ctrl_c_before_the_fourth(search, *arguments):
        if len(search.trials) == 3:
            raise KeyboardInterrupt
        start_trial(search, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Search, "start_trial", press_ctrl_c_before_the_fourth)
        run("cut", shared_home)
    first = {trial.info.run_id for trial in runs_of(shared_home, "cut")[2]}
    resumed = run("cut", shared_home)
    trials = runs_of(shared_home, "cut")[2]
    assert sorted(trial.data.tags["trial"] for trial in trials) == list("01234")
    assert len(first) == 3 and first < {trial.info.run_id for trial in trials}
    shutil.rmtree(shared_home / "experiments" / "cells")
    assert run("unbroken", shared_home).rows == resumed.rows


def test_one_cell_keeps_every_worker_busy(site, study_of, shared_home, tmp_path):
    (script := tmp_path / "script").mkdir()
    (script / "0.hold").touch()
    space = {"script": str(script)}
    study = study_of({"a": site()}, name="wide", model="scripted:Scripted", space=space)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(
            eartune.run_experiment, "ablation", study, home=shared_home, workers=2
        )
        wait_until(lambda: (script / "1.started").exists() or running.done())
        (script / "0.hold").unlink()
    assert running.result().computed == 1
    assert (script / "0.started").read_text() != (script / "1.started").read_text()


def test_editing_an_own_family_changes_its_cells_keys(
    site, study_of, lay_out, tmp_path, monkeypatch
):
    def key(folder, comment):
        (tmp_path / folder).mkdir()
        source = f"from eartune.models.svm import Svm\nclass Mine(Svm):\n    {comment}\n"
        (tmp_path / folder / "edited_family.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path / folder)
        sys.modules.pop("edited_family", None)
        experiment = lay_out("ablation", study_of({"a": site()}, model="edited_family:Mine"))
        return CellStore(experiment.plan).key(experiment.cells[0])

    assert key("first", "size = 1") == key("copy", "size = 1") != key("edited", "size = 2")


def test_whatever_changes_a_cell_changes_its_key(site, study_of, lay_out):
    def key(table, options=(), **changes):
        experiment = lay_out("cross-validate", study_of({"a": table}, **changes), **dict(options))
        return CellStore(experiment.plan).key(experiment.cells[0])

    edited, relabelled = site(), site()
    edited.loc[3, "f2"] += 0.001
    relabelled.loc[3, "label"] = "calm"
    changes = {"seed": 1, "trials": 3, "folds": 2, "metric": "macro_f1", "prune": False}
    changes |= {"space": {"C": 1}, "model": "dnn"}
    keys = [key(site()), key(edited), key(relabelled), key(site(), {"all_speakers": True})]
    keys += [key(site(), **{name: value}) for name, value in changes.items()]
    assert len(set(keys)) == len(keys)
    assert key(site(), name="renamed") == keys[0]


def test_a_cell_whose_trials_all_diverge_says_so(site, study_of, solve):
    space = {"learning_rate": 1e30, "depth": 2, "width": 4, "epochs": 2, "mixup_k": 0}
    with pytest.raises(eartune.EartuneError, match=r"(?s)these cells failed.*diverged"):
        solve("ablation", study_of({"a": site()}, model="dnn", space=space))


@pytest.mark.parametrize(
    ("kind", "stated", "given", "message"),
    [
        ("cross-validation", {}, {}, "did you mean cross-validate"),
        ("cross-validate", {"fold": 3}, {}, "did you mean folds"),
        ("cross-validate", {}, {"folds": 1}, "folds.*greater than or equal to 2"),
        ("cross-validate", {}, {"target": "nobody"}, "no target nobody"),
        ("select-features", {}, {"all_speakers": True}, "no setting of select-features"),
        ("context", {"windows": "1/0"}, {}, "windows.*number"),
    ],
)
def test_bad_settings_are_named(site, study_of, tmp_path, kind, stated, given, message):
    with pytest.raises(eartune.InputError, match=message):
        study = study_of({"a": site()}, experiment=stated)
        eartune.run_experiment(kind, study, home=tmp_path / "home", **given)


def test_a_folder_of_other_files_is_not_written_to(site, study_of, tmp_path):
    with pytest.raises(eartune.InputError, match="holds other files"):
        eartune.run_experiment("cross-validate", study_of({"a": site()}), output=tmp_path)
