import json

import pandas as pd
import pytest
import yaml

import eartune
from eartune.search.executors.extraction import features_of
from eartune.search.experiments import computing
from eartune.search.experiments.cells import Shelf, job_of
from eartune.search.experiments.tuning import CellFailed, run_job
from eartune.search.storage.home import Home
from eartune.search.tracking.client import open_client


def runs_of(home, study):
    """The parents, and their children."""
    client = open_client(Home.at(home))
    experiment = client.get_experiment_by_name("mood").experiment_id
    runs = client.search_runs([experiment], f"tags.study = '{study}'")
    children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    return [run for run in runs if run not in children], children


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
    assert (out / "uar.png").read_bytes()[:4] == b"\x89PNG"
    assert (out / "uar.pdf").read_bytes()[:4] == b"%PDF"
    assert result["report"] == str(out / "report.html")
    assert "&lt;b&gt;$x" in (out / "report.html").read_text()
    assert "'=1+1" in (out / "classes.csv").read_text()
    _, children = runs_of(shared_home, "command")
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
    (parent,), (child,) = runs_of(shared_home, "stopped")
    assert (parent.info.status, child.info.status) == ("KILLED", "FINISHED")
    resumed, again = run(), run()
    assert (resumed.computed, again.computed) == (2, 0)
    assert resumed.rows == again.rows
    (parent,), children = runs_of(shared_home, "stopped")
    assert [own.info.status for own in (parent, *children)] == ["FINISHED"] * 4


def test_whatever_changes_a_cell_changes_its_key(site, study_of, lay_out):
    def key(table, options=(), **changes):
        experiment = lay_out("cross-validate", study_of({"a": table}, **changes), **dict(options))
        return Shelf(experiment.plan).key(experiment.cells[0])

    edited, relabelled = site(), site()
    edited.loc[3, "f2"] += 0.001
    relabelled.loc[3, "label"] = "calm"
    changes = {"seed": 1, "trials": 3, "folds": 2, "metric": "macro_f1", "prune": False}
    changes |= {"space": {"C": 1}, "model": "dnn"}
    keys = [key(site()), key(edited), key(relabelled), key(site(), {"all_speakers": True})]
    keys += [key(site(), **{name: value}) for name, value in changes.items()]
    assert len(set(keys)) == len(keys)
    assert key(site(), name="renamed") == keys[0]


def test_a_cell_whose_trials_all_diverge_says_so(site, study_of, lay_out):
    space = {"learning_rate": 1e30, "depth": 2, "width": 4, "epochs": 2, "mixup_k": 0}
    experiment = lay_out("ablation", study_of({"a": site()}, model="dnn", space=space))
    plan = experiment.plan
    with pytest.raises(CellFailed, match="diverged"):
        run_job(job_of(plan, experiment.cells[0], features_of(plan.corpora, plan.frontend)))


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
