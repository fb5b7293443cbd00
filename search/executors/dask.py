"""Dask's workers as an executor, each checked before it is given work."""

import importlib.metadata
import ipaddress
import logging
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from eartune.data_io.errors import EartuneError, InputError
from eartune.features.cache import cache_folder
from eartune.search.executors.local import ONE_THREAD, Scheduler, WorkerLost, Workers
from eartune.search.messages.failures import RESUME
from eartune.search.messages.progress import say

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise InputError("a scheduler needs Dask: install Eartune's `cluster` extra") from error

ENCRYPTED = {"tls", "wss", "gateway", "inproc"}
# Another openSMILE would put other features under the same keys of the cache.
SAME_VERSION = ("eartune", "opensmile")
MOST_TASKS = 512


@contextmanager
def open_cluster(scheduler: Scheduler, most: int | None) -> Iterator[Workers]:
    """A client that the caller passes stays open."""
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            scheduler = stack.enter_context(_connect(scheduler))
        _require_tls(scheduler.scheduler.address)
        # A new name, so that a worker with a cache of its own at the same path is found out.
        marker = cache_folder() / "running" / f"cluster-{uuid.uuid4().hex}"
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        stack.callback(marker.unlink, missing_ok=True)
        pool = DaskPool(scheduler, marker)
        stack.callback(pool.shutdown)
        pool.check_workers()
        # Never none: a task then waits for the first worker to join.
        yield Workers(pool, lambda: max(min(len(pool.usable()), most or MOST_TASKS), 1))


def _is_loopback(address: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(address).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def _require_tls(address: str) -> None:
    if address.partition("://")[0] not in ENCRYPTED and not _is_loopback(address):
        raise InputError(
            f"{address} is not encrypted, and an open Dask port runs anyone's code: "
            "use tls://, as docs/clusters.md shows"
        )


def _connect(address: str) -> Any:
    if "://" not in address:
        address = f"{'tcp' if _is_loopback(f'//{address}') else 'tls'}://{address}"
    _require_tls(address)
    security = None
    if address.startswith(("tls:", "wss:")):
        security = distributed.Security(require_encryption=True)
        if not (security.tls_ca_file and security.tls_client_cert):
            raise InputError(
                f"{address} needs certificates: set distributed.comm.tls.ca-file and .client.cert "
                "in Dask's configuration, as docs/clusters.md shows"
            )
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return distributed.Client(address, security=security, set_as_default=False)
    except (OSError, ValueError) as error:
        reason = error.__cause__ or error
        raise InputError(f"the scheduler at {address} cannot be reached: {reason}") from None


class DaskPool(Executor):
    """Dask runs a lost worker's task again; this passes over workers that are unfit for it."""

    def __init__(self, client: Any, marker: Path) -> None:
        self._client, self._threads = client, ThreadPoolExecutor(MOST_TASKS)
        self._problem, self._checked = _on_worker(marker)
        self._unfit: set[str] = set()
        self._submitted: set[Any] = set()
        self._changing, self._closed = threading.Lock(), threading.Event()
        self._seen: tuple[float, list[str]] = (0, [])

    def check_workers(self) -> None:
        # An error here means that the worker has just left.
        found = self._client.run(self._problem, on_error="ignore")
        problems = {worker: problem for worker, problem in found.items() if problem}
        if problems and len(problems) == len(found):
            lines = (f"\n  {worker} {problem}" for worker, problem in problems.items())
            raise InputError("no worker of the cluster can be used:" + "".join(lines))
        for worker, problem in problems.items():
            self._pass_over(worker, problem)
        if not found:
            say("The scheduler has no workers yet; waiting for one.")
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        if any(own["nthreads"] > 1 or own["memory_limit"] for own in workers):
            say(
                "Note: start workers with `--nthreads 1 --memory-limit 0`. A process runs one "
                "trial at a time, and Dask counts the shared feature cache against its limit."
            )

    def usable(self) -> list[str]:
        """The addresses of the workers, at most a second old."""
        if time.monotonic() - self._seen[0] > 1:
            with self._connected():
                self._seen = time.monotonic(), list(self._client.nthreads())
        return [worker for worker in self._seen[1] if worker not in self._unfit]

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._threads.submit(self._run, fn, args, kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._changing:
            self._closed.set()
        with suppress(EartuneError), self._connected():
            if self._submitted:
                self._client.cancel(list(self._submitted))

    def _run(self, fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        # As bytes: Dask would take the arguments apart, and the scheduler would need Eartune.
        task, name = cloudpickle.dumps((fn, args, kwargs)), getattr(fn, "__name__", "task")
        while True:
            while self._unfit and not self.usable() and not self._closed.wait(1):
                pass
            where = {"workers": self.usable(), "allow_other_workers": True} if self._unfit else {}
            with self._changing, self._connected():
                if self._closed.is_set():
                    raise CancelledError
                key = f"{name}-{uuid.uuid4().hex}"
                future = self._client.submit(self._checked, task, key=key, **where)
                self._submitted.add(future)
            try:
                with self._connected():
                    worker, problem, failed, result = future.result()
            except distributed.KilledWorker:
                raise WorkerLost("its worker died again and again, perhaps of memory") from None
            finally:
                self._submitted.discard(future)
            if problem:
                self._pass_over(worker, problem)
            elif failed:
                raise pickle.loads(result)
            else:
                return pickle.loads(result)

    def _pass_over(self, worker: str, problem: str) -> None:
        if worker not in self._unfit:
            self._unfit.add(worker)
            say(f"Note: the worker {worker} is not used: it {problem}.")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Losing the scheduler stops the search, and fails no trial."""
        try:
            yield
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                raise EartuneError(f"the Dask scheduler was lost. {RESUME}") from error
            raise


def _on_worker(marker: Path) -> tuple[Callable[[], str], Callable[[bytes], Any]]:
    """Nested functions travel whole, so these run even where Eartune is missing."""
    wanted = {name: importlib.metadata.version(name) for name in SAME_VERSION}
    marker_path, cache = str(marker), str(cache_folder())

    def problem() -> str:
        import importlib.metadata
        import os

        for name, version in wanted.items():
            try:
                if (own := importlib.metadata.version(name)) != version:
                    return f"runs {name} {own}, not {version}"
            except importlib.metadata.PackageNotFoundError:
                return f"lacks {name} {version}"
        if not Path(marker_path).exists():
            return f"cannot see the cache {cache} (set EARTUNE_CACHE to a shared folder)"
        return "" if os.access(Path(marker_path).parent, os.W_OK) else f"cannot write to {cache}"

    def checked(task: bytes) -> tuple[str, str, bool, bytes]:
        import os

        worker = distributed.get_worker().address
        if found := problem():
            return worker, found, False, b""
        from eartune.search.executors.local import one_at_a_time

        os.environ.update(ONE_THREAD | dict(os.environ) | {"EARTUNE_CACHE": cache})
        try:
            with one_at_a_time:
                fn, args, kwargs = pickle.loads(task)
                return worker, "", False, cloudpickle.dumps(fn(*args, **kwargs))
        except Exception as error:
            return worker, "", True, cloudpickle.dumps(error)

    return problem, checked
