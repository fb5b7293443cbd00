"""The bodies that MLflow's scoring protocol allows, and a bare audio file, as rows."""

import io
import json
from typing import Any

import pandas as pd
from starlette.exceptions import HTTPException

from eartune.data_io.errors import InputError
from eartune.models.signature import Columns
from eartune.search.deployment.scoring import Row

SHAPES = ("dataframe_split", "dataframe_records", "instances", "inputs")


def parse_body(
    content_type: str, body: bytes, columns: Columns
) -> tuple[list[Row], dict[str, Any]]:
    """A request's rows, and its `params`."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type.startswith("audio/") or media_type == "application/octet-stream":
        if not columns.is_audio_alone:
            raise InputError(f"this model needs JSON rows with {columns.listed()}")
        return [{"audio": body}], {}
    if media_type == "text/csv":
        return _parse_csv(body), {}
    if media_type == "application/json":
        return _parse_json(body, columns.names)
    raise HTTPException(415, "Content-Type should be application/json, text/csv or audio/*")


def _parse_csv(body: bytes) -> list[Row]:
    try:
        table = pd.read_csv(io.BytesIO(body), dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"the request is not valid CSV: {error}") from None
    return table.to_dict("records")


def _parse_json(body: bytes, names: list[str]) -> tuple[list[Row], dict[str, Any]]:
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the request is not valid JSON: {error}") from None
    shapes = [shape for shape in SHAPES if isinstance(request, dict) and shape in request]
    if len(shapes) != 1:
        raise InputError(f"expected a JSON object with exactly one of {', '.join(SHAPES)}")
    (shape,) = shapes
    params = request.get("params") or {}
    if not isinstance(params, dict):
        raise InputError("params should be a JSON object")
    try:
        return _json_rows(shape, request[shape], names), params
    except (TypeError, ValueError, KeyError):
        raise InputError(f"{shape} should hold rows with one value for each column") from None


def _json_rows(shape: str, content: Any, names: list[str]) -> list[Row]:
    if shape == "dataframe_split":
        return [_json_row(row, content.get("columns", names)) for row in _as_list(content["data"])]
    if isinstance(content, dict):
        # This object holds the values of each column.
        rows = zip(*map(_as_list, content.values()), strict=True)
        return [dict(zip(content, row, strict=True)) for row in rows]
    return [_json_row(row, names) for row in _as_list(content)]


def _json_row(row: Any, names: list[str]) -> Row:
    """A row comes as an object, as a list in the columns' order, or as a lone column's value."""
    if isinstance(row, dict):
        return row
    return dict(zip(names, _as_list(row), strict=True))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
