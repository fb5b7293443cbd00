"""A model behind MLflow's scoring protocol. Unlike MLflow's own server, it limits a request's
size, takes a bare audio body, and needs no registry."""

import io
import json
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import soundfile
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from eartune.data_io.errors import EartuneError, InputError
from eartune.search.deployment.model import HomeLike, Model, load_model
from eartune.search.deployment.scoring import Row, Scorer

SHAPES = ("dataframe_split", "dataframe_records", "instances", "inputs")
MOST_CONNECTIONS = 256  # each may hold a whole body while it waits for its turn


@contextmanager
def serve(
    model: "Model | str",
    *,
    home: HomeLike = None,
    host: str = "127.0.0.1",
    port: int = 5001,
    max_megabytes: float = 50,
) -> Iterator[str]:
    """Serve the model while the block runs, and yield its address. Port 0 takes any free one."""
    if not 0 < max_megabytes < np.inf:
        raise InputError(f"the size limit should be above 0 megabytes, not {max_megabytes}")
    scorer = Scorer(load_model(model, home=home).classifier)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        # An empty host would mean every interface.
        listener = socket.create_server((host or "127.0.0.1", port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"{host}, port {port}, cannot be used ({error}): name another") from error
    with listener:
        # asyncio sets this only on sockets of its own. Without it, a reply waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _warm_up(scorer)
        config = uvicorn.Config(
            _application(scorer, int(max_megabytes * 1e6)),
            log_level="warning",
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=10,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started:
                thread.join(0.01)
                if not thread.is_alive():
                    raise EartuneError("the server did not start")
            address, port = listener.getsockname()[:2]
            yield f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        finally:
            server.should_exit = True
            thread.join()


def _warm_up(scorer: Scorer) -> None:
    """Import and build everything now, so that the first client need not wait."""
    noise, columns = io.BytesIO(), scorer.columns
    soundfile.write(noise, np.random.default_rng(0).normal(0, 0.1, 16_000), 16_000, format="WAV")
    row = dict.fromkeys(columns.names, 0) | dict.fromkeys(columns.text, "")
    scorer([row | dict.fromkeys(columns.audio, noise.getvalue())])


def _application(scorer: Scorer, most_bytes: int) -> Starlette:
    def answer(kind: str, body: bytes, whole: bool) -> Response:
        rows, params = _parsed(kind, body, scorer)
        table = scorer(rows, whole=whole or params.get("whole") is True)
        return JSONResponse({"predictions": table.to_dict("records")})

    async def invocations(request: Request) -> Response:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        whole = request.query_params.get("whole") == "true"
        return await run_in_threadpool(answer, kind, await _body(request, most_bytes), whole)

    async def ping(_: Request) -> Response:
        return Response("\n", media_type="application/json")

    async def protocol_version(_: Request) -> Response:
        return Response(version("mlflow"), media_type="application/json")

    routes = [
        Route("/invocations", invocations, methods=["POST"]),
        Route("/ping", ping),
        Route("/health", ping),
        Route("/version", protocol_version),
    ]
    handlers = dict.fromkeys((InputError, HTTPException, ClientDisconnect), _refusal)
    return Starlette(routes=routes, exception_handlers=handlers)


async def _refusal(_: Request, error: Exception) -> Response:
    is_http = isinstance(error, HTTPException)
    status, message = (error.status_code, error.detail) if is_http else (400, str(error))  # type: ignore[attr-defined]
    content = json.dumps({"error_code": "BAD_REQUEST", "message": message})
    return Response(content, status, media_type="application/json")


async def _body(request: Request, most_bytes: int) -> bytes:
    too_large = HTTPException(413, f"the request is over the limit of {most_bytes / 1e6:g} MB")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise too_large
    return bytes(body)


def _parsed(kind: str, body: bytes, scorer: Scorer) -> tuple[list[Row], dict[str, Any]]:
    if kind.startswith("audio/") or kind == "application/octet-stream":
        if (names := scorer.columns.names) != ["audio"]:
            raise InputError(f"this model needs JSON rows with {', '.join(names[:10])}")
        return [{"audio": body}], {}
    if kind == "text/csv":
        return _csv_rows(body), {}
    if kind != "application/json":
        raise HTTPException(415, "Content-Type should be application/json, text/csv or audio/*")
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the request is not valid JSON: {error}") from None
    shapes = [shape for shape in SHAPES if isinstance(request, dict) and shape in request]
    if len(shapes) != 1:
        raise InputError(f"expected a JSON object with exactly one of {', '.join(SHAPES)}")
    if not isinstance(params := request.get("params") or {}, dict):
        raise InputError("params should be a JSON object")
    try:
        return _rows(shapes[0], request[shapes[0]], scorer.columns.names), params
    except (TypeError, ValueError, KeyError):
        raise InputError(f"{shapes[0]} should hold rows with one value for each column") from None


def _csv_rows(body: bytes) -> list[Row]:
    try:
        table = pd.read_csv(io.BytesIO(body), dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"the request is not valid CSV: {error}") from None
    return table.to_dict("records")


def _rows(shape: str, content: Any, names: list[str]) -> list[Row]:
    """Rows come as objects, as lists in the columns' order, or as the values of a lone column."""
    if shape == "dataframe_split":
        content, names = content["data"], content.get("columns", names)
    elif isinstance(content, dict):
        columns = (own if isinstance(own, list) else [own] for own in content.values())
        content, names = [list(row) for row in zip(*columns, strict=True)], list(content)
    return [
        row
        if isinstance(row, dict)
        else dict(zip(names, row if isinstance(row, list) else [row], strict=True))
        for row in (content if isinstance(content, list) else [content])
    ]
