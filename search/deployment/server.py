"""Starting and stopping the server of a model."""

import math
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real

import uvicorn

from eartune.data_io.errors import EartuneError, InputError
from eartune.search.deployment.application import make_application
from eartune.search.deployment.batching import open_batcher
from eartune.search.deployment.model import HomeLike, Model, load_model
from eartune.search.executors.local import default_worker_count

# Each connection may hold a whole body while it waits for its turn.
MOST_CONNECTIONS = 256
# When the server stops, requests that are under way get this long to finish.
GRACE_SECONDS = 3


@contextmanager
def serve(
    model: "Model | str",
    *,
    home: HomeLike = None,
    host: str = "127.0.0.1",
    port: int = 5001,
    max_megabytes: float = 50,
    workers: int | None = None,
) -> Iterator[str]:
    """Serve a model over HTTP, in MLflow's scoring protocol, while a `with` block runs.

    Args:
        model: A model, or a name or folder that `load_model` takes.
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.
        host: The address to listen on. The server asks for no password.
        port: The port to listen on; 0 takes any free one.
        max_megabytes: The size of the largest request.
        workers: How many processes score requests, this one included. By default there is one
            for each core, as far as memory allows.

    Yields:
        The server's address, such as `http://127.0.0.1:5001`.

    >>> from urllib.request import urlopen
    >>> with serve("voices.addressee/1", port=0, workers=1) as address:
    ...     urlopen(f"{address}/ping").status
    200
    """
    if not isinstance(max_megabytes, Real) or not 0 < max_megabytes < math.inf:
        raise InputError(f"the size limit should be above 0 megabytes, not {max_megabytes!r}")
    if workers is not None and (not isinstance(workers, Integral) or workers < 1):
        raise InputError(f"workers should be at least 1, not {workers!r}")
    classifier = load_model(model, home=home).classifier
    with (
        _listen(host, port) as listener,
        open_batcher(classifier, workers or default_worker_count()) as batcher,
    ):
        config = uvicorn.Config(
            make_application(classifier, batcher, int(max_megabytes * 1e6)),
            log_level="warning",
            limit_concurrency=MOST_CONNECTIONS,
            # This cuts off a client that is still sending or reading after the grace.
            timeout_graceful_shutdown=GRACE_SECONDS + 2,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started:
                thread.join(0.01)
                if not thread.is_alive():
                    raise EartuneError("the server did not start")
            yield _url(listener)
        finally:
            server.should_exit = True
            thread.join(GRACE_SECONDS)
            batcher.close()
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        # An empty host would mean every interface.
        listener = socket.create_server((host or "127.0.0.1", port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(f"{host}, port {port}, cannot be used ({error}): name another") from error
    # asyncio sets this only on sockets that it made. Without it, each reply waits for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
