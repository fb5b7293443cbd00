"""The real MLflow UI on the home's database, for this machine only."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from eartune.data_io.errors import EartuneError, InputError
from eartune.search.home import Home
from eartune.search.mlflow_store import QUIET, artifact_root, open_client, server_uri, tracking_uri

HOST = "127.0.0.1"
START_SECONDS = 120


@contextmanager
def ui(*, home: str | Path | None = None, port: int = 5000) -> Iterator[str]:
    """Serve the UI while the block runs, and yield its address. Port 0 takes any free one."""
    if server_uri():
        raise InputError("MLFLOW_TRACKING_URI is set: open that server, which has a UI of its own")
    place = Home.at(home)
    open_client(place)
    try:
        with socket.create_server((HOST, port)) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise InputError(f"port {port} cannot be used ({error}): name another") from error
    options = {
        "--backend-store-uri": tracking_uri(place),
        "--default-artifact-root": artifact_root(place),
        "--host": HOST,
        "--port": str(port),
        "--workers": "1",
    }
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--no-serve-artifacts"]
    command += [f"{name}={value}" for name, value in options.items()]
    # Its job runners are for language models, and would take two gigabytes.
    environment = QUIET | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | dict(os.environ)
    with (place.path / "ui.log").open("w") as log:
        server = psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
    try:
        _wait_for(server, port, place.path / "ui.log")
        yield f"http://{HOST}:{port}"
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()


def _wait_for(server: psutil.Popen, port: int, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port), 1):
            return
        time.sleep(0.2)
    raise EartuneError(f"the MLflow UI did not start; see {log}")
