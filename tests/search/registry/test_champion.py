"""Which version a model's bare name stands for."""

import json
import sqlite3
import uuid
from contextlib import closing
from dataclasses import replace

import pytest
from audit import client
from mlflow import MlflowClient
from projects import FIRST_RELEASE, contents, unpack

import eartune
from eartune.models.storage import load_classifier, save_classifier
from eartune.search.registry.versions import Registry
from eartune.search.storage.home import Home

NAME = "voices.addressee"


@pytest.fixture
def home(tmp_path):
    """Version 1 scores .875. Version 2 scores .75 at its best epoch, and .625 fairly."""
    return unpack(FIRST_RELEASE, tmp_path)


@pytest.fixture
def register(tmp_path, home):
    """Registers the svm once more, as if it had this score and these tags."""
    first = eartune.list_models(home=home)[0]
    classifier = load_classifier(next(home.glob("checkpoints/svm*/0/*")))

    def add(dev, speaker_dependent=False, **changes):
        record = classifier.record.model_copy(update={"speaker_dependent": speaker_dependent})
        save_classifier(replace(classifier, record=record), tmp_path / "checkpoint")
        tags = {**first.terms, "checkpoint": f"{uuid.uuid4().hex}/0", "study": "new", "trial": "0"}
        tags |= {"dev": str(dev), **changes}
        return Registry(Home.at(home)).register(NAME, tmp_path / "checkpoint", first.run_id, tags)

    return add


def champion(home):
    """By Eartune's word and by plain MLflow's, which must agree."""
    reference = eartune.load_model(NAME, home=home).reference
    number = int(client(home).get_model_version_by_alias(NAME, "champion").version)
    assert reference == f"{NAME}/{number}"
    return number


def test_an_old_network_is_shown_and_compared_by_its_fair_score(home, register):
    files = contents(home / "artifacts")
    assert [version.dev for version in eartune.list_models(home=home)] == [0.875, 0.625]
    assert eartune.load_model(f"{NAME}/2", home=home).dev == 0.625
    assert contents(home / "artifacts") == files
    client(home).delete_model_version(NAME, "1")
    assert "it scores 0.625 on dev" in register(0.6).note
    assert register(0.7).champion


def test_the_fair_score_outlives_the_trials_run(home):
    with closing(sqlite3.connect(home / "mlflow.db")) as database, database:
        database.execute("DELETE FROM runs")  # `mlflow gc` erases deleted runs.
    assert eartune.list_models(home=home)[1].dev == 0.625


@pytest.mark.parametrize("way", ["promote", "promote the champion", "MLflow", "MLflow, earlier"])
def test_a_champion_that_a_person_chose_stays(home, register, way):
    if way != "MLflow, earlier":
        assert register(0.9).champion
    chosen = 3 if way == "promote the champion" else 2
    if way.startswith("promote"):
        eartune.promote(f"{NAME}/{chosen}", home=home)
    else:
        client(home).set_registered_model_alias(NAME, "champion", str(chosen))
    for dev in (0.95, 0.99):
        assert "a person chose it" in register(dev).note
    assert champion(home) == chosen


def test_a_crash_while_the_alias_moves_does_not_pass_for_a_persons_choice(
    home, register, monkeypatch
):
    def crash(*_):
        raise OSError("killed")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="killed"):
        patch.setattr(MlflowClient, "set_registered_model_alias", crash)
        register(0.9)
    assert "Version 3 becomes champion" in register(0.88).note
    assert champion(home) == 3


def test_the_best_comparable_version_succeeds_a_deleted_champion(cli, home, register):
    register(0.99, folds="5")
    register(0.7)
    register(0.9)
    mlflow = client(home)
    mlflow.delete_model_version(NAME, "5")
    assert champion(home) == 1
    mlflow.delete_model_version(NAME, "1")
    assert not register(0.65).champion
    assert champion(home) == 4

    for number in ("2", "4", "6"):
        mlflow.delete_model_version(NAME, number)
    status, printed, _ = cli("models", NAME, "--json", "--home", home)
    assert status == 0
    assert [(row["version"], row["champion"]) for row in json.loads(printed)["models"]] == [
        (3, False)
    ]
    with pytest.raises(eartune.InputError, match="eartune promote"):
        eartune.load_model(NAME, home=home)


def test_a_speaker_dependent_champion_is_marked_and_named_as_the_obstacle(cli, home, register):
    assert "score is speaker-dependent" in register(0.99, speaker_dependent=True).note
    client(home).delete_registered_model(NAME)
    assert register(0.99, speaker_dependent=True, dev_examples="others").champion
    honest = register(0.7)
    assert not honest.champion
    assert "champion's score is speaker-dependent" in honest.note
    rows = [row for row in cli("models", "--home", home)[1].splitlines() if NAME in row]
    assert ["speaker-dependent" in row for row in rows] == [True, False]


def test_an_old_versions_record_says_whether_it_is_speaker_dependent(home):
    for path in home.glob("artifacts/*/*/artifacts/*/classifier/classifier.json"):
        stored = json.loads(path.read_text())
        stored["record"]["speaker_dependent"] = stored["members"][0]["family"] == "svm"
        path.write_text(json.dumps(stored))
    marks = [version.speaker_dependent for version in eartune.list_models(home=home)]
    assert marks == [True, False]
