"""Eartune changes only the databases that it made, and can read a home without writing to it."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import optuna
import pytest
import sqlalchemy
from alembic import command
from alembic.config import Config
from audit import client
from mlflow import MlflowClient
from mlflow.store import db_migrations
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from projects import OVERWRITTEN, contents, unpack

import eartune
from eartune.search.storage.home import Home, sqlite_url
from eartune.search.storage.mlflow_internals import schema_revisions
from eartune.search.tracking.client import open_client


def execute(path, *statements):
    with closing(sqlite3.connect(path)) as database, database:
        return [database.execute(statement).fetchall() for statement in statements][-1]


def downgrade(path):
    config = Config()
    config.set_main_option("script_location", str(Path(db_migrations.__file__).parent))
    config.set_main_option("sqlalchemy.url", sqlite_url(path))
    with sqlalchemy.create_engine(sqlite_url(path), poolclass=sqlalchemy.NullPool).begin() as link:
        config.attributes["connection"] = link
        command.downgrade(config, "-2")


@pytest.fixture(scope="module")
def plain_database(tmp_path_factory):
    """Made by plain MLflow, with a run, and its artifacts in a folder that is named like ours."""
    folder = tmp_path_factory.mktemp("plain")
    url = sqlite_url(folder / "mlflow.db")
    SqlAlchemyStore(url, (folder / "artifacts").as_uri())
    MlflowClient(url).create_run("0")
    return folder / "mlflow.db"


@pytest.fixture
def search(tmp_path, old_home):
    study = tmp_path / "study.yaml"
    return lambda home: eartune.run_study(study, trials=1, workers=1, home=home)


def test_plain_mlflows_folder_is_listed_untouched_and_only_added_to(
    tmp_path, plain_database, search
):
    home = tmp_path / "theirs"
    home.mkdir()
    path = shutil.copy(plain_database, home)
    execute(path, "PRAGMA journal_mode = WAL")
    query = "SELECT artifact_uri FROM runs WHERE experiment_id = 0"
    locations = execute(path, query)
    before = Path(path).read_bytes()
    assert eartune.list_models(home=home) == []
    assert Path(path).read_bytes() == before
    assert not (home / "home.json").exists()

    search(home)
    assert len(eartune.list_models(home=home)) == 1
    assert execute(path, query) == locations
    assert execute(path, "PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize("age", ["an older", "a newer"])
@pytest.mark.parametrize("named_by", ["MLFLOW_TRACKING_URI", "--home"])
def test_a_database_of_another_schema_is_left_alone(
    cli, tmp_path, plain_database, monkeypatch, age, named_by
):
    team = tmp_path / "team"
    team.mkdir()
    path = Path(shutil.copy(plain_database, team))
    if age == "an older":
        downgrade(path)
    else:
        execute(path, "UPDATE alembic_version SET version_num = 'fromlater'")
    if named_by == "MLFLOW_TRACKING_URI":
        monkeypatch.setenv(named_by, sqlite_url(path))
    before = contents(team)
    status, _, error = cli("models", "--home", team if named_by == "--home" else tmp_path / "mine")
    assert status == 2
    assert f"{age} MLflow" in error
    assert ("mlflow db upgrade" in error) == (age == "an older")
    assert contents(team) == before


def test_runs_are_added_to_a_teams_database_and_the_user_is_told(
    tmp_path, plain_database, search, monkeypatch, capsys
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_url(tmp_path / "team.db"))
    assert eartune.list_models(home=tmp_path / "other") == []
    assert not (tmp_path / "team.db").exists()
    shutil.copy(plain_database, tmp_path / "team.db")
    capsys.readouterr()
    search(tmp_path / "mine")
    assert f"kept in {sqlite_url(tmp_path / 'team.db')}" in capsys.readouterr().err
    assert eartune.load_model("table.guess", home=tmp_path / "other").reference == "table.guess/1"


def test_other_programs_models_are_passed_over(old_home):
    mlflow = client(old_home)
    mlflow.create_registered_model("theirs")
    mlflow.create_model_version("theirs", "file:///elsewhere", tags={"checkpoint": "epoch 3"})
    assert {version.name for version in eartune.list_models(home=old_home)} == {"table.guess"}


def test_eartunes_own_older_database_is_migrated(old_home):
    downgrade(old_home / "mlflow.db")
    assert len(eartune.list_models(home=old_home)) == 2
    revision = execute(old_home / "mlflow.db", "SELECT version_num FROM alembic_version")
    assert revision == [(schema_revisions()[0],)]


def test_a_home_without_its_default_experiment_can_be_moved_twice(tmp_path, old_home):
    execute(old_home / "mlflow.db", "DELETE FROM experiments WHERE experiment_id = 0")
    home = old_home
    for name in ("first", "second"):
        home = home.rename(tmp_path / name)
        sources = [version.source for version in eartune.list_models(home=home)]
        assert [source.startswith(home.as_uri()) for source in sources] == [True, True]


def test_other_programs_studies_and_older_schemas_in_optunas_database(old_home):
    optuna.create_study(storage=sqlite_url(old_home / "optuna.db"), study_name="theirs")
    assert len(eartune.list_trials(home=old_home)) == 8
    older = "UPDATE alembic_version SET version_num = 'v2.6.0.a'"
    execute(old_home / "optuna.db", older, "DROP TABLE trial_heartbeats")
    before = (old_home / "optuna.db").read_bytes()
    with pytest.raises(eartune.InputError, match="another version of Optuna"):
        eartune.list_trials(home=old_home)
    assert (old_home / "optuna.db").read_bytes() == before


def test_the_users_own_engines_are_left_alone(old_home):
    execute(old_home / "mlflow.db", "PRAGMA journal_mode = WAL")
    engine = sqlalchemy.create_engine(sqlite_url(old_home / "mlflow.db"))
    pool = engine.pool
    open_client(Home.at(old_home))
    with engine.connect() as connection:
        full = execute(old_home / "mlflow.db", "PRAGMA synchronous")
        assert connection.exec_driver_sql("PRAGMA synchronous").fetchall() == full
    open_client(Home.at(old_home))
    assert engine.pool is pool
    assert client(old_home).get_experiment_by_name("guess")


READER = """
import json, eartune
home = "project/mlruns"
try:
    eartune.promote("table.guess/2", home=home)
except eartune.InputError as error:
    refusal = str(error)
print(json.dumps({
    "refusal": refusal,
    "versions": len(eartune.list_models(home=home)),
    "trials": len(eartune.list_trials(home=home)),
    "answers": [
        eartune.load_model(model, home=home).predict("project/table.csv")["yes"].tolist()
        for model in ("project/pulled-1", "table.guess", eartune.pull("table.guess", home=home))
    ],
}))
"""


@pytest.mark.skipif(os.name == "nt", reason="permissions work differently on Windows")
def test_a_read_only_home_is_listed_pulled_and_predicted_from(tmp_path):
    """The home has also been moved, holds a damaged version, and was left by a killed search."""
    command = [sys.executable, "-c", READER]
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root may write anywhere, and setpriv is not there to take that away")
        command = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all", *command]
    home = unpack(OVERWRITTEN, tmp_path / "project")
    execute(home / "mlflow.db", "PRAGMA journal_mode = WAL")
    for path in (tmp_path / "project").rglob("*"):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = contents(home)
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert contents(home) == before
    seen = json.loads(done.stdout)
    assert "is read-only" in seen["refusal"]
    assert (seen["versions"], seen["trials"]) == (2, 8)
    assert seen["answers"] == [seen["answers"][0]] * 3
