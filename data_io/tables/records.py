"""Tables that name their columns in each record or in a schema: JSON, JSON lines and Parquet."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from eartune.data_io.errors import InputError, Problem, raise_problems

Record = dict[str, Any]


def json_rows(path: Path, text: str) -> list[list[object]]:
    """The header and the rows of a JSON list of objects, or of a file with one object a line."""
    records = _json_list(path, text) if text.lstrip().startswith("[") else _json_lines(path, text)
    records = [_flattened(record) for record in records]
    header = list(dict.fromkeys(name for record in records for name in record))
    return [[*header], *([record.get(name) for name in header] for record in records)]


def parquet_rows(path: Path) -> Iterator[list[object]]:
    """The header and the rows of a Parquet file, without its columns of raw bytes."""
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            # Embedded audio can take many gigabytes, so it is not read at all.
            wanted = [column.path for column in file.schema if not _is_raw_bytes(column)]
            table = file.read(wanted)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
    yield list(table.column_names)
    for batch in table.to_batches(10_000):
        yield from map(list, zip(*(column.to_pylist() for column in batch.columns), strict=True))


def _is_raw_bytes(column: Any) -> bool:
    return column.physical_type == "BYTE_ARRAY" and column.logical_type.type == "NONE"


def _json_list(path: Path, text: str) -> list[Record]:
    try:
        records = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path} must hold a list of JSON objects, one for each example")
    return records


def _json_lines(path: Path, text: str) -> list[Record]:
    """A record for each line, so that a row's number is that of its line."""
    records: list[Record] = []
    problems: list[Problem] = []
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        try:
            record = json.loads(line.strip() or "{}")
        except json.JSONDecodeError:
            record = None
        if isinstance(record, dict):
            records.append(record)
        else:
            problems.append((number, "expected one JSON object on each line"))
    raise_problems(path, problems)
    return records


def _flattened(record: Record) -> Record:
    """The record itself, or for a task of Label Studio's full export its data and its regions."""
    if not isinstance(record.get("data"), dict) or not isinstance(record.get("annotations"), list):
        return record
    values = [
        result.get("value", {})
        for annotation in record["annotations"]
        if not annotation.get("was_cancelled")
        for result in annotation.get("result", [])
    ]
    labelled = [value for value in values if "labels" in value or "choices" in value]
    return {**record["data"], "label": labelled}
