"""A real Dask scheduler and its workers, over TLS on loopback."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import servers
from audit import assert_whole, wait_until

import eartune
from eartune.search.executors.workers import open_workers

distributed = pytest.importorskip("distributed", reason="the `cluster` extra is not installed")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler with no workers yet; `join` adds one."""
    import dask

    (folder := tmp_path / "dask").mkdir()
    tls = servers.tls_settings(folder)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(distributed__comm__tls=dask.config.merge(
            dask.config.get("distributed.comm.tls"),
            dask.config.collect_env(tls)["distributed"]["comm"]["tls"],
        )))  # fmt: skip
        scheduler = stack.enter_context(servers.dask_scheduler(folder, tls, worker_ttl="5s"))
        scheduler.client = stack.enter_context(distributed.Client(scheduler.url))
        scheduler.join = lambda **environment: stack.enter_context(
            servers.dask_worker(folder, tls, scheduler, **environment)
        )
        yield scheduler


def test_workers_die_freeze_and_join_during_a_study(
    tmp_path, cluster, home, write_study, script, cli, monkeypatch
):
    monkeypatch.setenv("EARTUNE_CACHE", str(cache := tmp_path / "cache"))
    for _ in range(2):
        cluster.join(EARTUNE_CACHE=str(tmp_path / "not used"))
    cluster.client.wait_for_workers(2)
    study = write_study(trials=6)
    assert cli("extract", study, "--home", home, "--scheduler", cluster.url)[0] == 0
    indexes = [path.read_text().count(";") for path in cache.glob("*/egemaps-lld-*/*.index")]
    assert len(indexes) == 2
    assert sum(indexes) == 60

    for number in (2, 3):
        (script / f"{number}.hold").touch()
    with ThreadPoolExecutor() as threads:
        search = threads.submit(eartune.run_study, study, home=home, scheduler=cluster.client)
        wait_until(lambda: search.done() or all((script / f"{n}.started").exists() for n in (2, 3)))
        for number, fate in ((2, signal.SIGKILL), (3, signal.SIGSTOP)):
            os.kill(int((script / f"{number}.started").read_text()), fate)
            (script / f"{number}.hold").unlink()
        cluster.join()
    assert [trial.state for trial in search.result().trials] == ["complete"] * 6
    assert search.result().extracted == 0
    assert_whole(home, "guess", 6, "voices.guess")
    assert cluster.client.status == "running"


def test_an_unfit_worker_is_named_and_given_no_work(tmp_path, cluster, capsys, monkeypatch):
    (other := tmp_path / "other/eartune-0.0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: eartune\nVersion: 0.0.1\n")
    with open_workers(scheduler=cluster.url) as workers:
        task = workers.executor.submit(os.getpid)
        cluster.join(PYTHONPATH=str(other.parent))
        wait_until(lambda: "runs eartune 0.0.1" in capsys.readouterr().err)
        with (
            pytest.raises(eartune.InputError, match=r"runs eartune 0\.0\.1, not"),
            open_workers(scheduler=cluster.url),
        ):
            pass
        fit = cluster.join()
        assert task.result() == fit.process.pid
        tasks = [workers.executor.submit(os.getpid) for _ in range(4)]
        assert {task.result() for task in tasks} == {fit.process.pid}
        assert workers.count() == 1

    # A relative path is another folder for these workers, as a local disk's would be.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "eartune.search.executors.dask.cache_folder", lambda: type(tmp_path)("cache")
    )
    with (
        pytest.raises(eartune.InputError, match="cannot see the cache"),
        open_workers(scheduler=cluster.url),
    ):
        pass


def test_losing_the_scheduler_stops_the_search_and_fails_no_trial(cluster, home, write_study):
    # After this, the features are cached and timed, so the next study begins with a trial.
    eartune.run_study(write_study("earlier", trials=1), home=home, workers=1)
    study = write_study()
    with ThreadPoolExecutor() as threads, distributed.Client(cluster.url, timeout=1) as client:
        search = threads.submit(eartune.run_study, study, home=home, scheduler=client)
        tasks = lambda dask_scheduler: list(dask_scheduler.tasks)  # noqa: E731
        wait_until(lambda: search.done() or "run_trial" in str(client.run_on_scheduler(tasks)))
        cluster.client.close()
        cluster.stop()
        with pytest.raises(eartune.EartuneError, match="scheduler was lost"):
            search.result()
    assert eartune.list_trials("guess", home=home) == []


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("tcp://node.invalid:8786", "not encrypted"),
        ("ws://localhost.invalid:8786", "not encrypted"),
        ("node.invalid:8786", "needs certificates"),
    ],
)
def test_a_plain_connection_beyond_loopback_is_refused_before_it_is_tried(
    address, reason, monkeypatch
):
    monkeypatch.setattr(distributed, "Client", lambda *_, **__: pytest.fail("it was tried"))
    with pytest.raises(eartune.InputError, match=reason), open_workers(scheduler=address):
        pass
