"""The local pool: long-lived, single-threaded worker processes that may die one at a time."""

import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import loky

from eartune.search.executors.base import ONE_THREAD, WorkerLost, Workers
from eartune.search.executors.memory import available_memory
from eartune.search.executors.orphans import exit_with_parent

BYTES_PER_WORKER = 1_500_000_000
ATTEMPTS = 3
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
# loky would take importing TensorFlow, or mapping the cache, for a leak, and restart the worker.
NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(sys.maxsize)}


def default_worker_count() -> int:
    """One worker for each core that this process may use, as far as memory allows."""
    fitting_in_memory = available_memory() // BYTES_PER_WORKER
    return max(min(loky.cpu_count(), fitting_in_memory), 1)


@contextmanager
def open_local(count: int | None) -> Iterator[Workers]:
    """Workers on this machine, which are stopped when the block ends."""
    size = count or default_worker_count()
    pool = LocalPool(size)
    try:
        yield Workers(pool, count=lambda: size)
    finally:
        pool.shutdown()


class LocalPool(Executor):
    """An executor in which a worker's death costs only its own task, which is then run again.

    For that, each worker is a loky pool of one process. Unlike multiprocessing, loky needs no
    `__main__` guard in the user's script.
    """

    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size)
        self._workers: set[loky.ProcessPoolExecutor] = set()
        # The worker that ran last is taken first, so no more are started than are needed.
        self._idle = queue.LifoQueue[loky.ProcessPoolExecutor]()
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._threads.submit(self._run, fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Stop at once, whatever is running."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed = True
        for worker in self._workers:
            worker.shutdown(wait=wait, kill_workers=True)

    def _run(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Run a task on an idle or a new worker, and again on another if that one dies."""
        deaths = 0
        while deaths < ATTEMPTS:
            worker = self._take_worker()
            try:
                future = worker.submit(fn, *args, **kwargs)
            except loky.BrokenProcessPool:
                # The worker died while it was idle, which is not this task's fault.
                continue
            if not isinstance(future.exception(), loky.BrokenProcessPool):
                self._idle.put(worker)
                return future.result()
            deaths += 1
        raise WorkerLost(f"its worker died {ATTEMPTS} times, most likely for want of memory")

    def _take_worker(self) -> loky.ProcessPoolExecutor:
        with self._lock:
            if self._closed:
                raise CancelledError
            if not self._idle.empty():
                return self._idle.get()
            worker = _new_worker(number=len(self._workers))
            self._workers.add(worker)
            return worker


def _new_worker(number: int) -> loky.ProcessPoolExecutor:
    environment = ONE_THREAD | NO_LEAK_CHECK
    # Workers take turns at the GPUs that a job scheduler has granted.
    gpus = os.environ.get(VISIBLE_GPUS, "").split(",")
    if len(gpus) > 1:
        environment[VISIBLE_GPUS] = gpus[number % len(gpus)]
    worker = loky.ProcessPoolExecutor(
        1, initializer=_initialise_worker, initargs=(os.getpid(),), env=environment
    )
    if hasattr(signal, "pthread_sigmask"):
        # The process inherits this thread's mask, so Ctrl-C does not reach it while it starts.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    return worker


def _initialise_worker(coordinator_pid: int) -> None:
    exit_with_parent(coordinator_pid)
    # Ctrl-C is for the coordinator to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
