"""The local pool: long-lived, single-threaded worker processes that may die one at a time."""

import gc
import math
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import loky
import psutil

from eartune.data_io.errors import EartuneError, InputError
from eartune.models.family import find_family

BYTES_TO_A_WORKER = 1.5e9
ATTEMPTS = 3
CARDS = "CUDA_VISIBLE_DEVICES"
# Small networks gain nothing from a second thread, so each core gets a trial of its own.
ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "TF_NUM_INTRAOP_THREADS",
        "TF_NUM_INTEROP_THREADS",
    ],
    "1",
)


one_at_a_time = threading.Lock()
"""Held around each task on Dask, whose workers may have threads: trials share compiled steps."""

Scheduler = Any
"""The address of a Dask scheduler, or any Dask client; None for this machine's own cores."""


class WorkerLost(EartuneError):
    """The same task took its worker down every time."""


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: Callable[[], int]
    """How many tasks can run at this moment."""


@contextmanager
def open_workers(count: int | None = None, scheduler: Scheduler = None) -> Iterator[Workers]:
    """As many workers as asked, or as cores and memory allow. Each starts when first needed.

    With a `scheduler` they are that cluster's, and `count` is the most to use at once.
    """
    if count is not None and count < 1:
        raise InputError(f"workers should be at least 1, not {count}")
    if scheduler is not None:
        from eartune.search.executors.dask import open_cluster

        with open_cluster(scheduler, count) as workers:
            yield workers
        return
    fitting = max(int(psutil.virtual_memory().available / BYTES_TO_A_WORKER), 1)
    size = count or min(loky.cpu_count(), fitting)
    pool = LocalPool(size)
    try:
        yield Workers(pool, lambda: size)
    finally:
        pool.shutdown()


class LocalPool(Executor):
    """Each worker is a loky pool of one, so that its death costs only its own task, which is
    run again. Unlike multiprocessing, loky needs no `__main__` guard in the user's script."""

    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size)
        self._idle = queue.LifoQueue[loky.ProcessPoolExecutor]()
        self._processes: set[loky.ProcessPoolExecutor] = set()
        self._changing, self._closed = threading.Lock(), False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._threads.submit(self._run, fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Stops at once, whatever is running."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._changing:
            self._closed = True
        for process in self._processes:
            process.shutdown(wait=wait, kill_workers=True)

    def _run(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        deaths = 0
        while deaths < ATTEMPTS:
            process = self._take()
            try:
                future = process.submit(fn, *args, **kwargs)
            except loky.BrokenProcessPool:
                continue  # it died while idle
            if not isinstance(future.exception(), loky.BrokenProcessPool):
                self._idle.put(process)
                return future.result()
            deaths += 1
        raise WorkerLost(f"its worker died {ATTEMPTS} times, most likely for want of memory")

    def _take(self) -> loky.ProcessPoolExecutor:
        with self._changing:
            if self._closed:
                raise CancelledError
            if not self._idle.empty():
                return self._idle.get()
            # Workers take turns at the cards that a job scheduler has granted.
            environment = dict(ONE_THREAD)
            if len(cards := os.environ.get(CARDS, "").split(",")) > 1:
                environment[CARDS] = cards[len(self._processes) % len(cards)]
            process = loky.ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(os.getpid(),), env=environment
            )
            self._processes.add(process)
            if hasattr(signal, "pthread_sigmask"):
                # Inherited, so that Ctrl-C does not reach a worker that is still starting.
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            return process


def _start_worker(parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the coordinator's to handle
    # loky would take importing TensorFlow, or mapping the cache, for a leak, and start anew.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = math.inf


def warm_up(models: Iterable[str]) -> None:
    """Import what these families need, while the coordinator opens its databases."""
    gc.disable()
    try:
        for model in models:
            find_family(model).warm_up()
        gc.freeze()  # or each collection would walk all of TensorFlow
    finally:
        gc.enable()
