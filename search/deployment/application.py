"""The routes of the server.

They follow MLflow's scoring protocol. Unlike MLflow's own server, they limit a request's size,
take a bare audio body, and drop the work of a client that has left.
"""

import asyncio
import json
from collections.abc import Sequence
from importlib.metadata import version

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from eartune.data_io.errors import InputError
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.batching import LARGEST_BATCH, Batcher, Stopping
from eartune.search.deployment.protocol import parse_body
from eartune.search.deployment.scoring import Outcome, Query, ScoringRequest


def make_application(classifier: Classifier, batcher: Batcher, most_bytes: int) -> Starlette:
    """An application that has the batcher score the rows of requests to this model."""
    columns = Columns.of(classifier)

    async def invocations(request: Request) -> Response:
        body = await _read_body(request, most_bytes)
        content_type = request.headers.get("content-type", "")
        rows, params = await run_in_threadpool(parse_body, content_type, body, columns)
        switches = {
            name: request.query_params.get(name) == "true" or params.get(name) is True
            for name in ("whole", "together")
        }
        scoring = ScoringRequest(classifier, rows, **switches)
        outcomes = await _score_while_connected(request, batcher, scoring.queries)
        return JSONResponse({"predictions": await run_in_threadpool(scoring.answers, outcomes)})

    routes = [
        Route("/invocations", invocations, methods=["POST"]),
        Route("/ping", _ping),
        Route("/health", _ping),
        Route("/version", _protocol_version),
    ]
    handlers = dict.fromkeys((InputError, HTTPException, ClientDisconnect, Stopping), _refusal)
    return Starlette(routes=routes, exception_handlers=handlers)


async def _ping(_: Request) -> Response:
    return Response("\n", media_type="application/json")


async def _protocol_version(_: Request) -> Response:
    return Response(version("mlflow"), media_type="application/json")


async def _refusal(_: Request, error: Exception) -> Response:
    status = 400
    content = {"error_code": "BAD_REQUEST", "message": str(error)}
    if isinstance(error, HTTPException):
        status = error.status_code
        content["message"] = error.detail
    elif isinstance(error, Stopping):
        status = 503
        content["error_code"] = "TEMPORARILY_UNAVAILABLE"
    return Response(json.dumps(content), status, media_type="application/json")


async def _read_body(request: Request, most_bytes: int) -> bytes:
    too_large = HTTPException(413, f"the request is over the limit of {most_bytes / 1e6:g} MB")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise too_large
    return bytes(body)


async def _score_while_connected(
    request: Request, batcher: Batcher, queries: Sequence[Query]
) -> list[Outcome]:
    scoring = asyncio.ensure_future(_score(batcher, queries))
    # Once the body has been read, the next message says that the client has left.
    leaving = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([scoring, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not scoring.done():
            raise ClientDisconnect
        return scoring.result()
    finally:
        scoring.cancel()
        leaving.cancel()


async def _score(batcher: Batcher, queries: Sequence[Query]) -> list[Outcome]:
    """A large request goes a batch for each scorer at a time, so that others get their turn."""
    outcomes: list[Outcome] = []
    while len(outcomes) < len(queries):
        first = len(outcomes)
        futures = batcher.submit(queries[first : first + LARGEST_BATCH * batcher.scorers])
        outcomes += await asyncio.gather(*map(asyncio.wrap_future, futures))
    return outcomes
