"""What must hold after any crash, read with plain Optuna and MLflow. Benchmarks use it too."""

import os
import time

import optuna
import psutil
from mlflow import MlflowClient

import eartune
from eartune.search.storage.home import Home


def client(home):
    uri = os.environ.get("MLFLOW_TRACKING_URI") or Home.at(home).database_url("mlflow.db")
    return MlflowClient(uri, uri)


def runs(home):
    mlflow = client(home)
    return mlflow.search_runs(
        [experiment.experiment_id for experiment in mlflow.search_experiments()]
    )


def assert_whole(home, study, trials, model, storage=None):
    """Returns each trial's parameters and value."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    url = storage or Home.at(home).database_url("optuna.db")
    stored = optuna.load_study(study_name=study, storage=url).trials
    assert [trial.state.is_finished() for trial in stored] == [True] * trials
    assert len({tuple(trial.params.items()) for trial in stored}) == trials, "a repeated suggestion"
    of_study = [run for run in runs(home) if run.data.tags.get("study") == study]
    assert [run.info.run_name for run in of_study if run.info.status == "RUNNING"] == []
    numbers = [int(run.data.tags["trial"]) for run in of_study if "state" in run.data.tags]
    assert sorted(numbers) == list(range(trials))
    assert sum("key" in run.data.tags for run in of_study) == 1, "one parent run"
    versions = eartune.list_models(model, home=home)
    assert len({version.tags["checkpoint"] for version in versions}) == len(versions)
    best = max(trial.value for trial in stored if trial.value is not None)
    champion = eartune.load_model(model, home=home)
    assert best <= champion.dev == max(version.dev for version in versions)
    return [(trial.params, trial.value) for trial in stored]


def survivors(session, seconds=30):
    """The processes of a session that are still there when the time is up."""

    def is_ours(process):
        try:
            return os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE
        except (psutil.NoSuchProcess, ProcessLookupError):
            return False

    deadline = time.monotonic() + seconds
    while (left := list(filter(is_ours, psutil.process_iter()))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return left


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
