"""A version's files: written once to a place of their own, and checked whenever they are read.

Release 0.1.0 wrote all of a study's ensembles to one place, so a later one may have replaced the
files of an earlier one, wholly or in part. Those are restored from the study's checkpoints.
"""

import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np

from eartune.models.classifier import Classifier
from eartune.models.family import Weights
from eartune.models.storage import (
    CHECKSUMS,
    DESCRIPTION,
    DamagedModel,
    load_classifier,
    model_checksum,
)
from eartune.search.messages.progress import say
from eartune.search.registry.model_version import Version
from eartune.search.registry.packaging import DATA, package
from eartune.search.storage import mlflow_internals
from eartune.search.storage.home import MLFLOW_DATABASE, Home, file_name
from eartune.search.tracking.client import server_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient


class VersionFiles:
    """The files of the versions in one registry."""

    def __init__(self, home: Home, client: "MlflowClient") -> None:
        self._home = home
        self._client = client

    def upload(self, folder: Path, name: str, run_id: str) -> str:
        """Copy a packaged model to a new place among a run's artifacts, and return its URI.

        No version names that place until the copy is whole, so a kill damages nothing.
        """
        place = f"{file_name(name)}-{uuid.uuid4().hex[:8]}"
        self._client.log_artifacts(run_id, str(folder), place)
        location = f"{self._client.get_run(run_id).info.artifact_uri}/{place}"
        if stored := _local_path(location):
            for path in filter(Path.is_file, stored.rglob("*")):
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
        return location

    @contextmanager
    def checked(self, version: Version) -> Iterator[tuple[Path, Classifier]]:
        """A folder that holds the version as it was registered, and the classifier in it.

        Raises DamagedModel if the files are wrong and the checkpoints cannot replace them.
        """
        location = self._location(version)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                folder = self._fetch(location, Path(scratch, "stored"))
                classifier = load_classifier(folder / DATA)
                _check_record(version, classifier, folder)
                if len(version.trials) > 1 and not (folder / DATA / CHECKSUMS).exists():
                    _check_weights(classifier, self._checkpoints(version, location))
            except DamagedModel as damage:
                folder = Path(scratch, "restored")
                classifier = self._restore(version, location, folder, damage)
            yield folder, classifier

    def is_speaker_dependent(self, version: Version) -> bool:
        """From the version's record, for a version that has no tag to say so."""
        location = f"{self._location(version)}/{DATA}/{DESCRIPTION}"
        with tempfile.TemporaryDirectory() as scratch:
            try:
                stored = json.loads(self._fetch(location, Path(scratch)).read_bytes())
            except ValueError:  # The version is damaged, which loading it will report.
                return False
        return bool(stored["record"]["speaker_dependent"])

    def _location(self, version: Version) -> str:
        # MLflow's own way from a copy to its original opens a database in the working folder.
        if version.is_copy:
            return self._client.get_model_version_download_uri(version.name, str(version.version))
        return version.source

    def _fetch(self, location: str, scratch: Path) -> Path:
        from mlflow.artifacts import download_artifacts
        from mlflow.exceptions import MlflowException

        missing = DamagedModel(f"its files are missing from {location}")
        if path := _local_path(location):
            if not path.exists():
                raise missing
            return path
        uri = self._client.tracking_uri
        try:
            return Path(download_artifacts(location, dst_path=str(scratch), tracking_uri=uri))
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                raise missing from None
            raise

    def _checkpoints(self, version: Version, location: str) -> dict[int, Classifier]:
        """The checkpoints that remain of the version's study and corpus, by trial."""
        study = file_name(f"{version.tags['study']} {version.study_id}")
        found = {}
        for folder in (self._home.path / "checkpoints" / study).glob("[0-9]*/*"):
            # One that a later release trained again is not what the version was made from.
            if (folder / CHECKSUMS).exists():
                continue
            with suppress(DamagedModel):
                checkpoint = load_classifier(folder)
                # A copy may have any name, but the place of its files tells its corpus.
                name = f"{checkpoint.record.corpus}.{checkpoint.record.task}"
                if location.rpartition("/")[2].startswith(file_name(name)):
                    found[checkpoint.record.trial] = checkpoint
        return found

    def _restore(
        self, version: Version, location: str, folder: Path, damage: DamagedModel
    ) -> Classifier:
        refusal = f"{version.reference} is damaged: {damage}."
        advice = "Use another version, or a copy that was pulled earlier."
        if not version.is_from_first_release:
            # A later version holds more than its checkpoints do, such as its training data's range.
            raise DamagedModel(f"{refusal} {advice} Resuming its study registers the winner anew.")
        checkpoints = self._checkpoints(version, location)
        if gone := [str(number) for number in version.trials if number not in checkpoints]:
            raise DamagedModel(
                f"{refusal} It cannot be restored, since this home has no checkpoint of trial "
                f"{', '.join(gone)}. {advice}"
            )
        classifier = _rebuilt(version, [checkpoints[number] for number in version.trials])
        package(classifier, folder)
        self._keep_restored(version, classifier, folder)
        say(f"{version.reference} was damaged ({damage}), and is restored from its checkpoints.")
        return classifier

    def _keep_restored(self, version: Version, classifier: Classifier, folder: Path) -> None:
        """Only in Eartune's own database can a version be pointed at other files."""
        database = self._home.path / MLFLOW_DATABASE
        if server_uri() or not self._home.is_writable:
            return
        if not mlflow_internals.made_by_eartune(database):
            return
        from mlflow.exceptions import MlflowException

        name = f"{classifier.record.corpus}.{classifier.record.task}"
        try:
            location = self.upload(folder, name, version.run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return  # Its run has been erased, so there is no place for the files.
        mlflow_internals.move_version(database, version.name, version.version, location)


def with_dev(classifier: Classifier, dev: float) -> Classifier:
    """The same classifier, recording another dev score."""
    return replace(classifier, record=classifier.record.model_copy(update={"dev": dev}))


def _local_path(location: str) -> Path | None:
    parts = urlsplit(location)
    if parts.scheme != "file" or parts.netloc:
        return None
    return Path(url2pathname(parts.path))


def _check_record(version: Version, classifier: Classifier, folder: Path) -> None:
    if "checksum" in version.tags:
        has_checksum = (folder / DATA / CHECKSUMS).exists()
        if not has_checksum or model_checksum(folder / DATA) != version.tags["checksum"]:
            raise DamagedModel("its files do not have the checksum that was registered")
        return
    record = classifier.record
    trials = "+".join(str(number) for number in (record.trial, *record.partners))
    if trials != version.tags["trial"]:
        raise DamagedModel(
            f"it was registered as trial {version.tags['trial']}, but its files hold trial {trials}"
        )


def _check_weights(ensemble: Classifier, checkpoints: dict[int, Classifier]) -> None:
    """Without checksums, only the checkpoints show one ensemble's arrays under another's record.

    Differing from its own checkpoint proves nothing, since that may have been trained again.
    """
    record = ensemble.record
    for position, number in enumerate([record.trial, *record.partners]):
        stored = ensemble.members[position * record.folds].weights
        owners = [
            trial
            for trial, checkpoint in checkpoints.items()
            if _are_equal(stored, checkpoint.members[0].weights)
        ]
        if owners and number in checkpoints and number not in owners:
            raise DamagedModel(f"it holds the weights of trial {owners[0]} for trial {number}")


def _are_equal(first: Weights, second: Weights) -> bool:
    if first.keys() != second.keys():
        return False
    return all(np.array_equal(first[name], second[name]) for name in first)


def _rebuilt(version: Version, checkpoints: list[Classifier]) -> Classifier:
    """The checkpoints joined as release 0.1.0 joined them, with every member counting the same."""
    from eartune.search.engine.ensembles import join

    members = [member for checkpoint in checkpoints for member in checkpoint.members]
    return replace(join(checkpoints, float(version.tags["dev"])), members=members)
