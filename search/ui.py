"""The real MLflow UI on the home's database, for this machine only."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eartune.data_io.errors import EartuneError, InputError
from eartune.search.home import Home
from eartune.search.mlflow_store import QUIET, artifact_root, open_client, server_uri, tracking_uri

HOST = "127.0.0.1"
START_SECONDS = 120


@contextmanager
def ui(*, home: str | Path | None = None, port: int = 5000) -> Iterator[str]:
    """Serve the UI while the block runs, and yield the address of the newest study's trials.

    Port 0 takes any free one.
    """
    from eartune.search.saved_views import newest_view

    if server_uri():
        raise InputError("MLFLOW_TRACKING_URI is set: open that server, which has a UI of its own")
    place = Home.at(home)
    try:
        with socket.create_server((HOST, port)) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise InputError(f"port {port} cannot be used ({error}): name another") from error
    view, log = newest_view(open_client(place)), place.path / "ui.log"
    command = [sys.executable, "-P", "-m", __name__, str(place.path), str(port)]
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file, stderr=file) as server,
    ):
        try:
            _wait_for(server, port, log)
            yield f"http://{HOST}:{port}/{view}"
        finally:
            server.kill()


def _wait_for(server: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port), 1):
            return
        time.sleep(0.2)
    raise EartuneError(f"the MLflow UI did not start; see {log}")


def _serve(home: Home, port: int) -> None:
    """MLflow's own application in one process; `mlflow server` would keep a second one idle."""

    def follow_parent() -> None:
        os.read(0, 1)  # the pipe closes however the parent ends
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    # Its job runners are for language models, and would take two gigabytes.
    os.environ.update(QUIET | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
    # MLflow guards against other sites' requests only if uvicorn is imported before it.
    import uvicorn

    from mlflow.server import constants  # isort: skip

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = tracking_uri(home)
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = tracking_uri(home)
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = artifact_root(home)
    uvicorn.run("mlflow.server.fastapi_app:app", host=HOST, port=port, log_level="warning")


if __name__ == "__main__":
    _serve(Home(Path(sys.argv[1])), int(sys.argv[2]))
