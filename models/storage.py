"""A Classifier on disk: `classifier.json` and `arrays.npz`, with nothing pickled."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from eartune.data_io.errors import InputError
from eartune.features.normalisation import Scaler
from eartune.features.preprocessing import Preprocessor
from eartune.features.sets import Frontend
from eartune.models.classifier import Classifier
from eartune.models.member import Member
from eartune.models.record import Record

FORMAT = 2
DESCRIPTION, ARRAYS = "classifier.json", "arrays.npz"


def save_classifier(classifier: Classifier, folder: Path) -> None:
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"a{len(arrays)}"] = value
            return {"$array": name}
        if isinstance(value, Frontend | Record):
            return value.model_dump(mode="json")
        return {field.name: getattr(value, field.name) for field in fields(value)}

    description = json.dumps({"format": FORMAT, **plain(classifier)}, default=plain)
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / ARRAYS, allow_pickle=False, **arrays)
    (folder / DESCRIPTION).write_text(description)


def load_classifier(folder: Path) -> Classifier:
    try:
        with np.load(folder / ARRAYS, allow_pickle=False) as arrays:
            stored = json.loads(
                (folder / DESCRIPTION).read_bytes(),
                object_hook=lambda value: arrays[value["$array"]] if "$array" in value else value,
            )
    except (FileNotFoundError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder} does not hold a whole model: {error}") from error
    if stored["format"] > FORMAT:
        raise InputError(f"{folder} has format {stored['format']}: it needs a later Eartune")
    return Classifier(
        stored["classes"],
        Frontend(**stored["frontend"]),
        [_member(member, stored["format"]) for member in stored["members"]],
        Record(**stored["record"]),
        stored["dev_probabilities"],
    )


def _member(stored: Mapping[str, Any], model_format: int) -> Member:
    fields = dict(stored)
    preprocessor = fields.pop("encoder" if model_format == 1 else "preprocessor")
    return Member(**fields, preprocessor=_preprocessor(preprocessor))


def _preprocessor(stored: Mapping[str, Any]) -> Preprocessor:
    tuples = {name: tuple(stored[name]) for name in ("sets", "vocabulary", "orders")}
    return Preprocessor(
        **{**stored, **tuples, "scaler": stored["scaler"] and Scaler(**stored["scaler"])}
    )
