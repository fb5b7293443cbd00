import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from audit import assert_whole, runs, survivors, wait_until

import eartune
from eartune.search.executors.workers import open_workers

DIE_BEFORE_CROWNING = """
import os, mlflow
mlflow.MlflowClient.set_registered_model_alias = lambda *_: os.kill(os.getpid(), 9)
"""
SMALL_FILES = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"


def test_a_search_stopped_at_every_stage_ends_as_an_unbroken_one(
    tmp_path, home, write_study, script, launch, monkeypatch
):
    monkeypatch.setenv("EARTUNE_CACHE", str(cache := tmp_path / "cache"))
    study = write_study(trials=10)
    search = ("search", study, "--home", home, "--workers", 1)

    extracting = launch(*search)
    wait_until(lambda: any(at.read_text().count(";") > 1 for at in cache.glob("*/*/*.index")))
    extracting.kill()
    assert not survivors(extracting.pid)
    assert 0 < eartune.cached_sets("egemaps")[0].clips < 60

    # The first two trials score poorly, so that the finished study has a new champion to crown.
    for name in ("0.abstain", "1.abstain", "2.hold", "7.hold"):
        (script / name).touch()
    interrupted = launch(*search)
    wait_until((script / "2.started").exists)
    os.killpg(interrupted.pid, signal.SIGINT)
    assert interrupted.wait() == 130
    assert "Traceback" not in interrupted.said()
    assert not survivors(interrupted.pid)
    assert "RUNNING" not in {run.info.status for run in runs(home)}
    assert eartune.load_model("voices.guess", home=home).classifier.record.trial in (0, 1)

    (script / "2.hold").unlink()
    training = launch(*search)
    wait_until((script / "7.started").exists)
    training.kill()
    assert not survivors(training.pid)

    (script / "7.hold").unlink()
    assert launch(*search, first=DIE_BEFORE_CROWNING).wait() == -signal.SIGKILL

    assert eartune.run_study(study, home=home, workers=1).extracted == 0
    eartune.run_study(write_study("unbroken", trials=10), home=home, workers=1)
    resumed, unbroken = (
        assert_whole(home, name, 10, "voices.guess") for name in ("guess", "unbroken")
    )
    assert resumed == unbroken


def test_a_killed_worker_costs_nothing_and_one_out_of_memory_fails_its_trial_alone(
    home, write_study, script
):
    for name in ("0.hold", "1.kill", "2.allocate"):
        (script / name).touch()
    with ThreadPoolExecutor() as threads:
        search = threads.submit(eartune.run_study, write_study(trials=4), home=home, workers=1)
        wait_until(lambda: (script / "0.started").exists() or search.done())
        os.kill(int((script / "0.started").read_text()), signal.SIGKILL)
        (script / "0.hold").unlink()
    trials = search.result().trials
    assert [trial.state for trial in trials] == ["complete", "failed", "failed", "complete"]
    assert "memory" in trials[1].reason
    assert "MemoryError" in trials[2].reason
    assert_whole(home, "guess", 4, "voices.guess")


def test_studies_at_once_share_a_cache_and_a_model_and_a_second_launch_waits(
    tmp_path, home, write_study, script, launch
):
    (script / "1.hold").touch()
    options, cache = ("--home", home, "--workers", 1), str(tmp_path / "cache")
    studies = [write_study(), write_study(), write_study("other", seed=1, space={})]
    launches = [launch("search", study, *options, EARTUNE_CACHE=cache) for study in studies]
    wait_until(lambda: any("already running" in launched.said() for launched in launches))
    (script / "1.hold").unlink()
    assert [launched.wait() for launched in launches] == [0, 0, 0]
    for name in ("guess", "other"):
        assert_whole(home, name, 3, "voices.guess")
    assert len(eartune.list_models("voices.guess", home=home)) == 2


@pytest.mark.parametrize("full", ["home", "cache"])
def test_a_full_disk_is_named_and_loses_nothing(
    tmp_path, home, write_study, launch, monkeypatch, full
):
    if full == "cache":
        monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / "cache"))
        command, limit = "extract", 100_000
    else:
        eartune.run_study(write_study(trials=1), home=home, workers=1)
        command, limit = "search", (home / "mlflow.db").stat().st_size
    study = write_study(trials=20 if full == "home" else 1)
    stopped = launch(command, study, "--home", home, "--workers=1", first=SMALL_FILES.format(limit))
    assert stopped.wait() == 1
    assert "Error: a disk is full" in stopped.said()
    assert "Traceback" not in stopped.said()
    result = eartune.run_study(study, home=home, workers=1)
    assert result.extracted < 60
    assert_whole(home, "guess", 20 if full == "home" else 1, "voices.guess")


def test_local_workers_take_turns_at_the_granted_cards_and_end_with_the_pool(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    with open_workers(2) as workers:
        look = lambda: (os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"])  # noqa: E731
        seen = dict(future.result() for future in [workers.executor.submit(look) for _ in range(2)])
    assert sorted(seen.values()) == ["3", "5"]
    assert not any(map(psutil.pid_exists, seen))
