"""The tables of the methods section, which hold every exact value that its prose rounds."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from eartune.data_io.corpus import PARTS
from eartune.models.classifier import Classifier
from eartune.models.record import Record
from eartune.search.report.descriptions import without_folder
from eartune.search.report.methods import Stored, trial_settings
from eartune.search.report.page import Table
from eartune.search.storage.home import file_name

ALL_ROWS = 1000


def settings_tables(stored: Stored, classifiers: Sequence[Classifier]) -> Iterator[Table]:
    """Each model's split and settings, the search space, and the libraries' versions."""
    versions: dict[str, str] = {}
    for classifier in classifiers:
        yield _split(classifier.record)
        yield _settings(classifier)
        versions |= classifier.record.versions
    yield _space(stored)
    if versions:
        frame = pd.DataFrame(versions.items(), columns=["software or features", "version"])
        yield Table("versions", frame, "The versions with which the model was made.")


def _split(record: Record) -> Table:
    frame = pd.DataFrame({"part": PARTS, "examples": [record.examples[part] for part in PARTS]})
    if record.unit != "example":
        frame[f"{record.unit}s"] = [", ".join(record.groups[part]) for part in PARTS]
    return Table(f"split-{file_name(record.corpus)}", frame, f"The split of {record.corpus}.")


def _settings(classifier: Classifier) -> Table:
    record = classifier.record
    columns = {}
    for number, params in trial_settings(record).items():
        values = dict(params)
        for feature_set in params["features"].split("+"):
            extractor = classifier.frontend.sets[feature_set]
            values |= {f"{feature_set}: {name}": value for name, value in extractor.items()}
        if number == record.trial:
            values["seed"] = record.seed
        columns[f"trial {number}"] = {
            name: without_folder(str(value)) for name, value in values.items()
        }
    frame = pd.DataFrame(columns).rename_axis("setting").reset_index()
    caption = f"The exact settings of the model for {record.corpus}."
    return Table(f"settings-{file_name(record.corpus)}", frame, caption, ALL_ROWS)


def _space(stored: Stored) -> Table:
    rows = [
        {"model": model, "parameter": name, "range": _domain_text(domain)}
        for model, domains in stored["space"].items()
        for name, domain in domains.items()
    ]
    rows.sort(key=lambda row: (row["model"], row["range"].startswith("fixed")))
    caption = f"The search space. The search had the seed {stored['settings']['seed']}."
    return Table("space", pd.DataFrame(rows), caption, ALL_ROWS)


def _domain_text(domain: Any) -> str:
    if isinstance(domain, dict):
        limits = f"{domain['low']:g} to {domain['high']:g}"
        return f"{limits}, log scale" if domain["log"] else limits
    return ", ".join(map(str, domain)) if len(domain) > 1 else f"fixed: {domain[0]}"
