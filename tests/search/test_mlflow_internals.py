"""What Eartune assumes of MLflow's insides. The tests of the UI cover its web application."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import servers
from mlflow import MlflowClient

from eartune.search.storage import mlflow_internals
from eartune.search.storage.home import Home
from eartune.search.tracking.client import open_client


@pytest.fixture(scope="module")
def new_home(tmp_path_factory):
    """A new home with a run, a logged model, a version and a copy of it."""
    home = Home.at(tmp_path_factory.mktemp("new"))
    mlflow = open_client(home, create=True)
    run = mlflow.create_run("0").info
    mlflow.create_logged_model("0")
    mlflow.create_registered_model("model")
    mlflow.create_model_version("model", f"{run.artifact_uri}/model", run.run_id)
    mlflow.copy_model_version("models:/model/1", "copy")
    return home


def dump(home):
    with closing(sqlite3.connect(home.path / "mlflow.db")) as database:
        return "\n".join(database.iterdump())


def test_no_table_keeps_a_location_in_the_old_home(new_home, tmp_path):
    copy = Home.at(shutil.copytree(new_home.path, tmp_path / "copy"))
    open_client(copy)
    assert dump(new_home).count(new_home.artifact_root) == 6
    assert dump(copy) == dump(new_home).replace(new_home.artifact_root, copy.artifact_root)


def test_a_copied_homes_run_writes_into_the_copy(new_home, tmp_path):
    (run,) = open_client(new_home).search_runs(["0"])
    open_client(new_home).log_text(run.info.run_id, "", "first.txt")
    copy = Home.at(shutil.copytree(new_home.path, tmp_path / "copy"))
    open_client(copy).log_text(run.info.run_id, "", "second.txt")
    assert list(copy.path.rglob("second.txt"))
    assert not list(new_home.path.rglob("second.txt"))


def test_a_moved_version_is_where_mlflow_looks_for_it(new_home, tmp_path):
    copy = Home.at(shutil.copytree(new_home.path, tmp_path / "copy"))
    mlflow = MlflowClient(url := copy.database_url("mlflow.db"), url)
    for name, source in {"model": "file:///moved", "copy": "models:/model/1"}.items():
        mlflow_internals.move_version(copy.path / "mlflow.db", name, 1, "file:///moved")
        assert mlflow.get_model_version_download_uri(name, "1") == "file:///moved"
        assert mlflow.get_model_version(name, "1").source == source


def test_the_first_revision_is_that_of_a_new_database(new_home):
    current, *earlier = mlflow_internals.schema_revisions()
    assert f"""INSERT INTO "alembic_version" VALUES('{current}')""" in dump(new_home)
    assert earlier


def test_a_server_that_is_not_there_is_found_out():
    assert not mlflow_internals.server_answers(f"http://127.0.0.1:{servers.free_port()}")
