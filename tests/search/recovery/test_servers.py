"""Real PostgreSQL and a real MLflow server. A home of its own stands for each host."""

import subprocess
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
import servers
from audit import assert_whole, client, wait_until
from mlflow import MlflowClient

import eartune
from eartune.search.registry import locks
from eartune.search.registry.model_version import TERMS
from eartune.search.registry.versions import Registry
from eartune.search.storage.home import Home


@pytest.fixture(scope="module")
def postgres():
    pytest.importorskip("psycopg", reason="the `cluster` extra is not installed")
    if not servers.postgres_programs():
        pytest.skip("PostgreSQL is not installed")
    with servers.Postgres() as server:
        server.optuna = server.database("optuna")
        yield server


@pytest.fixture(scope="module")
def mlflow(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with servers.mlflow_server(folder, postgres.database("mlflow")) as server:
        yield server


@pytest.fixture
def team(mlflow, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow.url.replace("//", "//ann:hunter2@"))
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "hunter2")


def test_an_outage_of_optunas_database_loses_no_trial(postgres, home, write_study, script, capsys):
    study = write_study("outage", storage=postgres.optuna)
    (script / "1.hold").touch()
    with ThreadPoolExecutor() as threads:
        search = threads.submit(eartune.run_study, study, home=home, workers=1)
        wait_until(lambda: search.done() or (script / "1.started").exists())
        postgres.stop()
        (script / "1.started").unlink()
        (script / "1.hold").unlink()
        wait_until(lambda: search.done() or "does not answer" in capsys.readouterr().err)
        postgres.start()
    assert len(search.result().trials) == 3
    assert not (script / "1.started").exists(), "it was trained again"
    assert_whole(home, "outage", 3, "voices.guess", postgres.optuna)


def test_two_hosts_share_a_study_through_an_outage_and_store_no_password(
    tmp_path, postgres, mlflow, team, write_study, script, capfd
):
    # As typed, without escaping its @.
    study = write_study("shared", storage=postgres.optuna.replace("%40", "@"))
    hosts = [tmp_path / "first", tmp_path / "second"]
    said = []

    def has_said(text):
        said.extend(capfd.readouterr())
        return text in "".join(said)

    (script / "1.hold").touch()
    with ThreadPoolExecutor() as threads:
        first = threads.submit(eartune.run_study, study, home=hosts[0], workers=1)
        wait_until(lambda: first.done() or (script / "1.started").exists())
        postgres.stop()
        (script / "2.hold").touch()
        (script / "1.hold").unlink()
        wait_until(
            lambda: first.done() or '" 503' in mlflow.log.read_text() or has_said("not answer")
        )
        postgres.start()
        # The outage released the first host's claim. It has it again once it stores a trial.
        wait_until(lambda: first.done() or has_said("Trial 1:"))
        second = threads.submit(eartune.run_study, study, home=hosts[1], workers=1)
        wait_until(lambda: second.done() or has_said("already running elsewhere"))
        (script / "2.hold").unlink()
    assert first.result().trials == second.result().trials
    assert_whole(tmp_path / "third", "shared", 3, "voices.guess", postgres.optuna)
    assert eartune.list_models("voices.guess")[0].source.startswith("mlflow-artifacts:")

    assert not has_said("hunter2")
    folders = [*hosts, mlflow.log.parent / "artifacts"]
    stored = [path for folder in folders for path in folder.rglob("*")]
    assert "MLmodel" in [path.name for path in stored]
    assert not [path for path in stored if path.is_file() and b"hunter2" in path.read_bytes()]
    for url in (postgres.optuna, postgres.optuna.replace("/optuna", "/mlflow")):
        dump = subprocess.check_output([servers.postgres_programs() / "pg_dump", url])
        assert b"shared" in dump
        assert b"hunter2" not in dump


def test_hosts_that_finish_together_crown_the_better_model(
    tmp_path, team, searched_home, monkeypatch
):
    """The worse one has read that there is no champion, and dawdles before it writes."""
    checkpoint = next(searched_home.glob("checkpoints/*/*/*"))
    mlflow = client(tmp_path)
    run_id = mlflow.create_run("0").info.run_id
    has_read, better_is_done = threading.Event(), threading.Event()
    set_alias = MlflowClient.set_registered_model_alias

    def dawdle(*arguments):
        if not has_read.is_set():
            has_read.set()
            better_is_done.wait(2)
        set_alias(*arguments)

    def register(dev):
        tags = dict.fromkeys(TERMS, "same") | {"checkpoint": dev, "trial": "0", "dev": dev}
        Registry(Home.at(tmp_path / dev)).register("a.race", checkpoint, run_id, tags)

    monkeypatch.setattr(MlflowClient, "set_registered_model_alias", dawdle)
    with ThreadPoolExecutor() as threads:
        worse = threads.submit(register, "0.6")
        wait_until(lambda: worse.done() or has_read.is_set())
        register("0.9")
        better_is_done.set()
    worse.result()
    assert eartune.load_model("a.race").dev == 0.9

    monkeypatch.setattr(locks, "MOST_LOOKS", 1)
    mlflow.set_registered_model_tag("a.race", f"{locks.FLAG}killed", "")
    assert eartune.promote("a.race/1").champion
    assert not [tag for tag in mlflow.get_registered_model("a.race").tags if locks.FLAG in tag]


@pytest.mark.parametrize("fault", ["password", "port", "scheme", "mlflow"])
def test_errors_show_no_password(postgres, home, write_study, monkeypatch, fault):
    nowhere = f"lab:hunter2@s3cret@127.0.0.1:{servers.free_port()}"
    storage = {
        "password": postgres.optuna.replace("hunter2", "hunter2x"),
        "port": f"postgresql://{nowhere}/optuna",
        "scheme": f"postgresql:{nowhere}",
    }
    if fault == "mlflow":
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{nowhere}")
    with pytest.raises(eartune.EartuneError) as failure:
        eartune.run_study(write_study(storage=storage.get(fault)), home=home, workers=1)
    shown = "".join(traceback.format_exception(failure.value))
    assert "hunter2" not in shown
    assert "s3cret" not in shown
