"""Dask's workers as an executor, each checked before it is given work."""

import importlib.metadata
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from eartune.data_io.errors import EartuneError, InputError
from eartune.features.cache import cache_folder
from eartune.search.executors.base import ONE_THREAD, WorkerLost, Workers
from eartune.search.executors.connection import connect, require_tls
from eartune.search.messages.failures import RESUME
from eartune.search.messages.progress import say

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise InputError("a scheduler needs Dask: install Eartune's `cluster` extra") from error

# Another version of openSMILE would put other features under the same keys of the cache.
SAME_VERSION = ("eartune", "opensmile")
MOST_TASKS = 512
SECONDS_BETWEEN_POLLS = 1


@contextmanager
def open_cluster(scheduler: Any, most_workers: int | None) -> Iterator[Workers]:
    """The workers of the scheduler at an address, or those of a client, which then stays open."""
    with ExitStack() as stack:
        client = scheduler
        if isinstance(scheduler, str):
            client = stack.enter_context(connect(scheduler))
        require_tls(client.scheduler.address)

        # A worker that has a cache of its own at the same path will not see this new file.
        marker = cache_folder() / "running" / f"cluster-{uuid.uuid4().hex}"
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        stack.callback(marker.unlink, missing_ok=True)

        pool = DaskPool(client, marker)
        stack.callback(pool.shutdown)
        pool.check_workers()

        def count() -> int:
            # The count is never zero, so that one task waits for the first worker to join.
            return max(min(len(pool.usable_workers()), most_workers or MOST_TASKS), 1)

        yield Workers(pool, count)


class DaskPool(Executor):
    """An executor that avoids unfit workers. Dask itself reruns a lost worker's task."""

    def __init__(self, client: Any, marker: Path) -> None:
        self._client = client
        self._threads = ThreadPoolExecutor(MOST_TASKS)
        self._find_problem, self._run_if_fit = _worker_functions(marker)
        self._workers: list[str] = []
        self._workers_polled = 0.0
        self._unfit: set[str] = set()
        self._submitted: set[Any] = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def check_workers(self) -> None:
        """Name the workers that cannot be used, and raise an error if that is all of them."""
        # An error on a worker means that it has just left.
        replies = self._client.run(self._find_problem, on_error="ignore")
        problems = {worker: problem for worker, problem in replies.items() if problem}
        if problems and len(problems) == len(replies):
            lines = (f"\n  {worker} {problem}" for worker, problem in problems.items())
            raise InputError("no worker of the cluster can be used:" + "".join(lines))
        for worker, problem in problems.items():
            self._mark_unfit(worker, problem)
        if not replies:
            say("The scheduler has no workers yet; waiting for one.")
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        if any(worker["nthreads"] > 1 or worker["memory_limit"] for worker in workers):
            say(
                "Note: start workers with `--nthreads 1 --memory-limit 0`. A process runs one "
                "trial at a time, and Dask counts the shared feature cache against its limit."
            )

    def usable_workers(self) -> list[str]:
        """The addresses of the workers that are not known to be unfit."""
        if time.monotonic() - self._workers_polled > SECONDS_BETWEEN_POLLS:
            with self._connected():
                self._workers = list(self._client.nthreads())
            self._workers_polled = time.monotonic()
        return [worker for worker in self._workers if worker not in self._unfit]

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._threads.submit(self._run, fn, args, kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed.set()
        with suppress(EartuneError), self._connected():
            if self._submitted:
                self._client.cancel(list(self._submitted))

    def _run(self, fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        # The task travels as bytes. Otherwise Dask would take its arguments apart, and the
        # scheduler would need Eartune.
        task = cloudpickle.dumps((fn, args, kwargs))
        while True:
            reply = self._send(task, getattr(fn, "__name__", "task"))
            if "error" in reply:
                raise pickle.loads(reply["error"])
            if "result" in reply:
                return pickle.loads(reply["result"])
            self._mark_unfit(reply["worker"], reply["problem"])

    def _send(self, task: bytes, name: str) -> dict[str, Any]:
        """Have one worker try the task, and wait for its reply."""
        placement = self._placement()
        with self._lock, self._connected():
            if self._closed.is_set():
                raise CancelledError
            key = f"{name}-{uuid.uuid4().hex}"
            future = self._client.submit(self._run_if_fit, task, key=key, **placement)
            self._submitted.add(future)
        try:
            with self._connected():
                return future.result()
        except distributed.KilledWorker:
            raise WorkerLost("its worker died again and again, perhaps of memory") from None
        finally:
            self._submitted.discard(future)

    def _placement(self) -> dict[str, Any]:
        """Dask's options that keep a task from unfit workers. It waits until another is there."""
        if not self._unfit:
            return {}
        while not self.usable_workers() and not self._closed.is_set():
            self._closed.wait(SECONDS_BETWEEN_POLLS)
        return {"workers": self.usable_workers(), "allow_other_workers": True}

    def _mark_unfit(self, worker: str, problem: str) -> None:
        if worker not in self._unfit:
            self._unfit.add(worker)
            say(f"Note: the worker {worker} is not used: it {problem}.")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Turn the loss of the scheduler into an error that stops the search and fails no trial."""
        try:
            yield
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                raise EartuneError(f"the Dask scheduler was lost. {RESUME}") from error
            raise


def _worker_functions(marker: Path) -> tuple[Callable[[], str], Callable[[bytes], dict[str, Any]]]:
    """The two functions that run on workers.

    Nested functions are sent whole, and these reply in built-in types, so they work even on a
    worker where Eartune is missing.
    """
    wanted_versions = {name: importlib.metadata.version(name) for name in SAME_VERSION}
    marker_path = str(marker)
    cache = str(cache_folder())

    def find_problem() -> str:
        """Why this worker cannot be used, or an empty string."""
        import importlib.metadata
        import os

        for name, wanted in wanted_versions.items():
            try:
                installed = importlib.metadata.version(name)
            except importlib.metadata.PackageNotFoundError:
                return f"lacks {name} {wanted}"
            if installed != wanted:
                return f"runs {name} {installed}, not {wanted}"
        if not Path(marker_path).exists():
            return f"cannot see the cache {cache} (set EARTUNE_CACHE to a shared folder)"
        if not os.access(Path(marker_path).parent, os.W_OK):
            return f"cannot write to {cache}"
        return ""

    def run_if_fit(task: bytes) -> dict[str, Any]:
        import os

        if problem := find_problem():
            return {"worker": distributed.get_worker().address, "problem": problem}

        from eartune.search.executors.base import TASK_LOCK

        for name, value in ONE_THREAD.items():
            os.environ.setdefault(name, value)
        os.environ["EARTUNE_CACHE"] = cache
        try:
            with TASK_LOCK:
                fn, args, kwargs = pickle.loads(task)
                return {"result": cloudpickle.dumps(fn(*args, **kwargs))}
        except Exception as error:
            return {"error": cloudpickle.dumps(error)}

    return find_problem, run_if_fit
