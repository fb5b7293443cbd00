"""A Classifier on disk: its description, its arrays and their checksums. Nothing is pickled."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from eartune.data_io.errors import InputError
from eartune.features.encoders.carrying import with_carried_encoders
from eartune.features.normalisation import Scaler
from eartune.features.preprocessing import Preprocessor
from eartune.features.sets import Frontend
from eartune.models.classifier import Classifier
from eartune.models.familiarity import Familiarity
from eartune.models.member import Member
from eartune.models.record import Record

# Format 1 had no checksums. It called a member's preprocessor its encoder, and its calibration its
# temperature.
FORMAT = 2
DESCRIPTION = "classifier.json"
ARRAYS = "arrays.npz"
CHECKSUMS = "checksums.json"


class DamagedModel(InputError):
    """A stored model's files are missing, or are not the ones that were written."""


def save_classifier(classifier: Classifier, folder: Path) -> None:
    """Write a classifier into `folder`. The checksums come last, so a part of it never loads."""
    arrays: dict[str, Any] = {}

    def as_json(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = f"a{len(arrays)}"
            arrays[name] = value
            return {"$array": name}
        if isinstance(value, BaseModel):
            return value.model_dump(mode="json")
        return {field.name: getattr(value, field.name) for field in fields(value)}

    description = json.dumps({"format": FORMAT, **as_json(classifier)}, default=as_json)
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / ARRAYS, allow_pickle=False, **arrays)
    (folder / DESCRIPTION).write_text(description)
    checksums = {name: _checksum(folder / name) for name in (DESCRIPTION, ARRAYS)}
    (folder / CHECKSUMS).write_text(json.dumps(checksums))


def load_classifier(folder: Path) -> Classifier:
    """Read the classifier in `folder`, of this format or an earlier one.

    Raises DamagedModel unless the files are whole and belong together.
    """
    try:
        description = (folder / DESCRIPTION).read_bytes()
        model_format = json.loads(description)["format"]
        if model_format <= FORMAT:
            if model_format > 1 or (folder / CHECKSUMS).exists():
                _verify_checksums(folder)
            return _classifier(_with_arrays(description, folder / ARRAYS), folder)
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise DamagedModel(f"{folder} does not hold a whole model: {error}") from error
    raise InputError(f"{folder} has format {model_format}: it needs a later Eartune")


def model_checksum(folder: Path) -> str:
    """One checksum that stands for all the files of a classifier in the current format."""
    return _checksum(folder / CHECKSUMS)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _verify_checksums(folder: Path) -> None:
    expected = json.loads((folder / CHECKSUMS).read_bytes())
    for name in (DESCRIPTION, ARRAYS):
        if _checksum(folder / name) != expected[name]:
            raise ValueError(f"{name} does not match its checksum")


def _with_arrays(description: bytes, path: Path) -> dict[str, Any]:
    """The description, with each array in the place of its name."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        unused = set(arrays.files)

        def resolve(value: dict[str, Any]) -> Any:
            if value.keys() != {"$array"}:
                return value
            unused.discard(value["$array"])
            return arrays[value["$array"]]

        stored: dict[str, Any] = json.loads(description, object_hook=resolve)
    # Format 1 has no better sign that its two files come from different models.
    if unused:
        raise ValueError(f"{ARRAYS} holds arrays that {DESCRIPTION} does not describe")
    return stored


def _classifier(stored: dict[str, Any], folder: Path) -> Classifier:
    model_format = stored.pop("format")
    stored["frontend"] = with_carried_encoders(Frontend(**stored["frontend"]), folder)
    stored["members"] = [_member(member, model_format) for member in stored["members"]]
    stored["record"] = Record(**stored["record"])
    if stored.get("familiarity") is not None:
        stored["familiarity"] = Familiarity.from_stored(stored["familiarity"])
    return Classifier(**stored)


def _member(stored: Mapping[str, Any], model_format: int) -> Member:
    values = dict(stored)
    preprocessor = values.pop("encoder" if model_format == 1 else "preprocessor")
    if "temperature" in values:
        values["calibration"] = values.pop("temperature")
    return Member(**values, preprocessor=_preprocessor(preprocessor))


def _preprocessor(stored: Mapping[str, Any]) -> Preprocessor:
    values = dict(stored)
    for name in ("sets", "vocabulary", "orders"):
        values[name] = tuple(values[name])
    if values["scaler"] is not None:
        values["scaler"] = Scaler(**values["scaler"])
    return Preprocessor(**values)
