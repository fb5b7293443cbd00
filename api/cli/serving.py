"""The command that serves a model."""

import os
import time
from contextlib import suppress
from typing import Annotated

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, ModelArgument, WorkersOption, finish


def serve(
    model: ModelArgument,
    host: Annotated[
        str, typer.Option(help="The address to listen on. The server asks for no password.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 5001,
    max_megabytes: Annotated[float, typer.Option(help="The largest request.")] = 50,
    workers: WorkersOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve a model over HTTP, in MLflow's scoring protocol, until Ctrl-C or SIGTERM."""
    # On one clip, these libraries' threads spend longer waiting for each other than working, and
    # they would take the cores from the other workers.
    for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    loaded = eartune.load_model(model, home=home)
    with eartune.serve(
        loaded, host=host, port=port, max_megabytes=max_megabytes, workers=workers
    ) as url:
        text = f"Serving {loaded.reference} at {url}/invocations. Ctrl-C stops it."
        with suppress(KeyboardInterrupt):
            finish({"url": url, "model": loaded.reference}, as_json, text)
            while True:
                time.sleep(1)
