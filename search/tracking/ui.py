"""The real MLflow UI on the home's database, for this machine only."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eartune.data_io.errors import EartuneError, InputError
from eartune.search.executors.orphans import exit_with_parent
from eartune.search.storage.home import Home
from eartune.search.storage.mlflow_internals import server_application
from eartune.search.tracking.client import QUIET, has_runs, open_client, server_uri

HOST = "127.0.0.1"
# These are for language models; the job runners alone would take two gigabytes.
UNUSED = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


@contextmanager
def ui(*, home: str | Path | None = None, port: int = 5000) -> Iterator[str]:
    """Serve MLflow's UI on 127.0.0.1 while a `with` block runs.

    Args:
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.
        port: The port to listen on. With 0, any free one is taken.

    Yields:
        The address to open in a browser.

    >>> with ui(port=0) as address:  # doctest: +SKIP
    ...     input(f"Open {address}, and press Enter to stop.")
    >>> with ui(home="absent"):  # doctest: +ELLIPSIS
    ...     pass
    Traceback (most recent call last):
    eartune.data_io.errors.InputError: ...absent holds no runs yet: ...
    """
    if server_uri():
        raise InputError("MLFLOW_TRACKING_URI is set: open that server, which has a UI of its own")
    place = Home.at(home)
    if not has_runs(place):
        raise InputError(f"{place.path} holds no runs yet: run a search, or name another home")
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"port {port} cannot be used ({error}): name another") from error
    command = [sys.executable, "-P", "-m", __name__, str(place.path), str(port), str(os.getpid())]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, text=True
        ) as server,
    ):
        try:
            addresses = (line for line in server.stdout or () if line.startswith("http://"))
            address = next(addresses, None)
            if address is None:
                log.seek(0)
                raise EartuneError(f"the MLflow UI did not start: {log.read()[-2000:].strip()}")
            yield address.strip()
        finally:
            server.kill()


def _serve(home: Home, port: int) -> None:
    """Run MLflow's application in this process, and print its address once it is ready."""
    import jinja2
    import uvicorn

    from eartune.search.tracking.views import landing_page

    listener = socket.create_server((HOST, port))
    os.environ.update(QUIET | UNUSED)
    client = open_client(home)
    template = jinja2.Template(Path(__file__).with_name("ui.js.jinja").read_text("utf-8"))

    def with_script(page: str) -> str:
        script = template.render(landing_page=landing_page(client))
        return page.replace("<script", f"<script>{{{script}\n}}</script><script", 1)

    application = server_application(client.tracking_uri, home.artifact_root, with_script)
    config = uvicorn.Config(application, log_level="warning")
    config.load()
    print(f"http://{HOST}:{listener.getsockname()[1]}", flush=True)
    os.dup2(2, 1)  # Nobody reads the pipe from here on.
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    home_path, port_text, parent_pid = sys.argv[1:]
    exit_with_parent(int(parent_pid))
    try:
        _serve(Home(Path(home_path)), int(port_text))
    except EartuneError as error:
        sys.exit(str(error))
