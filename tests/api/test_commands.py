import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import eartune


@pytest.fixture
def printed(cli, home, monkeypatch):
    monkeypatch.chdir(home.parent)
    monkeypatch.delenv("EARTUNE_HOME")

    def run(*words):
        status, text, errors = cli(*words, "--json")
        assert status == 0, errors
        return json.loads(text)

    return run


def test_the_main_job_from_a_folder_of_classes_to_a_prediction(printed, cli, manifest, tmp_path):
    for file, label in pd.read_csv(manifest)[["file", "label"]].itertuples(index=False):
        (tmp_path / "calls" / label).mkdir(parents=True, exist_ok=True)
        clip = shutil.copy(manifest.parent / file, tmp_path / "calls" / label)
    printed("init", "calls", "--task", "addressee", "--no-embeddings")
    checked = printed("check", "study.yaml")
    corpus = checked["corpora"]["calls"]
    assert (corpus["examples"], corpus["classes"]) == (60, {"human": 30, "machine": 30})
    assert corpus["splits"] == {"train": 36, "dev": 12, "test": 12}
    assert "no-speakers" in [finding["kind"] for finding in checked["findings"]]
    shown = cli("check", "study.yaml")[1]
    assert "60 examples, speakers unknown" in shown
    assert "(1)" not in shown
    # Each clip is extracted, and so are two degraded copies of each one outside the test part.
    assert printed("extract", "study.yaml")["extracted"] == 60 + 2 * 48

    found = printed("search", "study.yaml", "--trials", 1, "--workers", 1)
    assert found["extracted"] == 0
    assert sum(found["trials"].values()) == 1
    (registered,) = found["registered"]
    expected = {"name": "calls.addressee", "version": 1, "champion": True, "note": ""}
    assert {key: registered[key] for key in expected} == expected
    assert printed("trials")["trials"][0]["dev"] == found["best"]["dev"]
    status, text, _ = cli("search", "study.yaml", "--trials", 1)
    assert status == 0
    assert "Registered calls.addressee version 1" in text
    assert "eartune evaluate calls.addressee" in text

    scored = printed("evaluate", "calls.addressee")
    assert scored["n"] == sum(map(sum, scored["confusion"])) == 12
    assert "speaker-dependent" in scored["notes"][0]
    folder = printed("pull", "calls.addressee")["path"]
    (prediction,) = printed("predict", folder, clip)["predictions"]
    assert sum(prediction["probabilities"].values()) == pytest.approx(1)
    assert "compare" in [entry["feature_set"] for entry in printed("cache")["sets"]]


def test_promote_and_aliases(printed):
    printed("promote", "voices.addressee/2")
    printed("promote", "voices.addressee/1", "--alias", "paper")
    aliases = [version["aliases"] for version in printed("models")["models"]]
    assert aliases == [["paper"], ["champion"]]
    assert printed("compare", "voices.addressee@paper", "voices.addressee/1")["difference"] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["evaluate", "voices.adressee"], "did you mean voices.addressee"),
        (["evaluate", "voices.addressee/9"], "its versions are 1, 2"),
        (["evaluate", "x' OR name != '"], "no registered model"),
        (["search", "absent.yaml"], "eartune init"),
        (["trials", "lstn"], "did you mean lstm"),
        (["pull", "voices.addressee", "mlruns"], "not empty"),
        (["evaluate", "voices.addressee", "--home", "elsewhere"], "holds no runs"),
    ],
)
def test_bad_input_ends_with_status_two_and_a_message(printed, cli, words, message):
    status, text, errors = cli(*words)
    assert (status, text) == (2, "")
    assert message in errors


def test_init_overwrites_nothing_and_labels_are_never_markup(printed, cli, manifest, tmp_path):
    rows = pd.read_csv(manifest).replace(
        {"human": "[bold]:smile:[/x]", "machine": 'a: "b" #\x1b[2J'}
    )
    rows.assign(file=[manifest.parent / file for file in rows.file]).to_csv("m.csv", index=False)
    assert cli("init", "m.csv", "--no-embeddings")[0] == 0
    status, text, _ = cli("check", "study.yaml")
    assert (status, "[bold]:smile:[/x]" in text, "\x1b" in text) == (0, True, False)
    (tmp_path / "study.yaml").write_text("mine")
    assert cli("init", "m.csv")[0] == 2
    assert (tmp_path / "study.yaml").read_text() == "mine"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "eartune", "search", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "mlflow", "optuna", "tensorflow"}


def test_every_public_name_resolves_to_itself():
    assert [getattr(eartune, name).__name__ for name in dir(eartune)] == dir(eartune)
