import os
import subprocess
import sys
import time
from types import SimpleNamespace

import loky
import psutil
import pytest
from audit import wait_until

from eartune.search.executors import memory
from eartune.search.executors.workers import open_workers

GB = 10**9


def version_1(folder, limit, usage, cached=0):
    folder = f"sys/fs/cgroup/memory/{folder}"
    return {
        f"{folder}/memory.limit_in_bytes": limit,
        f"{folder}/memory.usage_in_bytes": usage,
        f"{folder}/memory.stat": f"inactive_file 0\ntotal_inactive_file {cached}",
    }


def version_2(folder, limit, usage, cached=0):
    folder = f"sys/fs/cgroup/{folder}"
    return {
        f"{folder}/memory.max": limit,
        f"{folder}/memory.current": usage,
        f"{folder}/memory.stat": f"anon {usage - cached}\nactive_file {cached}",
    }


@pytest.mark.parametrize(
    ("membership", "files", "workers"),
    [
        pytest.param(None, {}, 32, id="not Linux"),
        pytest.param("0::/", version_2("", "max", GB), 32, id="no limit"),
        pytest.param("0::/", version_2("", 4 * GB, GB // 2), 2, id="container"),
        pytest.param("0::/", version_2("", 8 * GB, 8 * GB, cached=6 * GB), 4, id="cached files"),
        pytest.param("0::/", version_2("", GB, GB), 1, id="always one"),
        pytest.param(
            "0::/job/step",
            version_2("job", 6 * GB, GB) | version_2("job/step", "max", GB),
            3,
            id="limit on a batch job",
        ),
        pytest.param(
            "4:memory:/docker/abc\n1:cpu:/other\n0::/",
            version_1("", 4 * GB, 3 * GB, cached=2 * GB),
            2,
            id="version 1 container",
        ),
        pytest.param("4:memory:/job", version_1("job", 2**63 - 4096, GB), 32, id="version 1 free"),
    ],
)
def test_the_worker_count_respects_memory_limits(membership, files, workers, tmp_path, monkeypatch):
    if membership:
        files = files | {"proc/self/cgroup": membership}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "FILE_SYSTEM_ROOT", tmp_path)
    monkeypatch.setattr(loky, "cpu_count", lambda: 32)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=256 * GB))
    with open_workers() as pool:
        assert pool.count() == workers


def test_a_worker_that_grows_is_not_restarted():
    def grow():
        # loky's own limit is 300 MB of growth, which it checks once a second.
        sys.ballast = b"x" * 350_000_000
        time.sleep(1.1)

    with open_workers(1) as pool:
        first = pool.executor.submit(os.getpid).result()
        pool.executor.submit(grow).result()
        assert pool.executor.submit(os.getpid).result() == first


COORDINATOR = """
import os, sys
from eartune.search.executors.workers import open_workers

def act_as_on_windows():
    parent = os.getppid()
    os.getppid = lambda: parent
    return os.getpid()

with open_workers(1) as pool:
    print(pool.executor.submit(act_as_on_windows).result(), flush=True)
    sys.stdin.read()
"""


def test_a_worker_ends_with_its_parent_even_where_getppid_never_changes():
    command = [sys.executable, "-c", COORDINATOR]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as coordinator:
        worker = psutil.Process(int(coordinator.stdout.readline()))
        coordinator.kill()

        def has_ended():
            try:
                return worker.status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        wait_until(has_ended)
