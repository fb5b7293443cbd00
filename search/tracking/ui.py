"""The real MLflow UI on the home's database, for this machine only."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eartune.data_io.errors import EartuneError, InputError
from eartune.search.storage.home import Home
from eartune.search.tracking.client import (
    QUIET,
    artifact_root,
    has_runs,
    open_client,
    server_uri,
    tracking_uri,
)

HOST = "127.0.0.1"
# These are for language models; the job runners alone would take two gigabytes.
UNUSED = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


@contextmanager
def ui(*, home: str | Path | None = None, port: int = 5000) -> Iterator[str]:
    """Serve the UI while the block runs, and yield its address. Port 0 takes any free one."""
    if server_uri():
        raise InputError("MLFLOW_TRACKING_URI is set: open that server, which has a UI of its own")
    if not has_runs(place := Home.at(home)):
        raise InputError(f"{place.path} holds no runs yet: run a search, or name another home")
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"port {port} cannot be used ({error}): name another") from error
    log, pipe = place.path / "ui.log", subprocess.PIPE
    command = [sys.executable, "-P", "-m", __name__, str(place.path), str(port)]
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=file, text=True) as server,
    ):
        try:
            lines = (line.strip() for line in server.stdout or ())
            if not (url := next((own for own in lines if own.startswith("http://")), None)):
                raise EartuneError(f"the MLflow UI did not start; see {log}")
            yield url
        finally:
            server.kill()


def _serve(home: Home, port: int) -> None:
    """MLflow's own application in one process; `mlflow server` would keep a second one idle."""

    def follow_parent() -> None:
        os.read(0, 1)  # the pipe closes however the parent ends
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    listener = socket.create_server((HOST, port))
    os.environ.update(QUIET | UNUSED)
    # MLflow guards against other sites' requests only if uvicorn is imported before it.
    import uvicorn  # isort: skip
    from mlflow.server import constants
    from mlflow.server.assistant.api import assistant_router

    _open_on_newest_study(home)
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = tracking_uri(home)
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = tracking_uri(home)
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = artifact_root(home)
    # Its assistant would run coding agents for anyone on a shared machine, and has no switch.
    assistant_router.routes.clear()
    config = uvicorn.Config("mlflow.server.fastapi_app:app", log_level="warning")
    config.load()
    print(f"http://{HOST}:{listener.getsockname()[1]}", flush=True)
    os.dup2(2, 1)  # nobody reads the pipe from here on
    uvicorn.Server(config).run([listener])


def _open_on_newest_study(home: Home) -> None:
    """Start MLflow's page with a script of ours, since these choices live in the browser."""
    import jinja2
    from mlflow.server import app

    from eartune.search.tracking.views import OURS, newest_view

    client, page = open_client(home), Path(app.static_folder, "index.html").read_text("utf-8")
    script = jinja2.Template((Path(__file__).parent / "ui.js.jinja").read_text("utf-8"))

    def index() -> str:
        filled = script.render(newest=newest_view(client), ours=OURS)
        return page.replace("<script", f"<script>{{{filled}\n}}</script><script", 1)

    app.view_functions["serve"] = index


if __name__ == "__main__":
    _serve(Home(Path(sys.argv[1])), int(sys.argv[2]))
