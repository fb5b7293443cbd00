"""MLflow's registry: a model for each corpus and task, whose best version is the `champion`."""

import random
import re
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eartune.data_io.errors import InputError, suggestion
from eartune.search.messages.failures import explained
from eartune.search.messages.progress import say
from eartune.search.storage.home import Home, file_name
from eartune.search.tracking.client import open_client, server_uri

CHAMPION = "champion"
FLAG = "eartune.lock."
# About five minutes: longer than MLflow's client waits for a server that is away.
MOST_LOOKS = 600
# Two versions' dev scores can be compared only if these tags agree.
TERMS = {"dev_examples": "dev examples", "classes": "classes", "metric": "metric", "folds": "folds"}
REFERENCE = re.compile(r"(?:models:/)?(?P<name>[^/@]+)(?:/(?P<version>\d{1,9})|@(?P<alias>.+))?")


@dataclass(frozen=True)
class Version:
    name: str
    version: int
    aliases: list[str]
    run_id: str
    source: str
    tags: Mapping[str, str]

    @property
    def dev(self) -> float:
        return float(self.tags.get("dev", "nan"))

    @property
    def champion(self) -> bool:
        return CHAMPION in self.aliases

    def to_dict(self) -> dict[str, Any]:
        shown = {
            key: self.tags.get(key) for key in ("metric", "model", "features", "study", "trial")
        }
        own = ("name", "version", "champion", "aliases", "dev", "run_id")
        return {key: getattr(self, key) for key in own} | shown


@dataclass(frozen=True)
class Registered:
    name: str
    version: int
    champion: bool
    note: str
    """Why the champion stayed, if it did."""


class Registry:
    def __init__(self, home: Home) -> None:
        self._home, self._client = home, open_client(home)

    @explained()
    def names(self) -> list[str]:
        page = self._client.search_registered_models()
        names = [model.name for model in page]
        while page.token:
            page = self._client.search_registered_models(page_token=page.token)
            names += [model.name for model in page]
        return names

    @explained()
    def versions(self, name: str) -> list[Version]:
        """Oldest first."""
        aliases = self._client.get_registered_model(name).aliases
        # Our own names hold no quotes; a stranger's model in a shared registry is passed over.
        found = [] if "'" in name else self._client.search_model_versions(f"name = '{name}'")
        return [
            Version(
                name,
                int(own.version),
                sorted(alias for alias, at in aliases.items() if int(at) == int(own.version)),
                own.run_id,
                own.source,
                own.tags,
            )
            for own in sorted(found, key=lambda own: int(own.version))
            if "checkpoint" in own.tags
        ]

    def find(self, reference: str) -> Version:
        """The version that `NAME`, `NAME/3` or `NAME@alias` means."""
        parts, names = REFERENCE.fullmatch(reference), self.names()
        if parts is None or parts["name"] not in names:
            raise InputError(
                f"{reference} is no registered model or folder{suggestion(reference, names)}"
            )
        versions, alias = self.versions(parts["name"]), parts["alias"] or CHAMPION
        for own in versions:
            if own.version == int(parts["version"]) if parts["version"] else alias in own.aliases:
                return own
        wanted = f"version {parts['version']}" if parts["version"] else f"alias {alias}"
        known = ", ".join(str(own.version) for own in versions)
        raise InputError(f"{parts['name']} has no {wanted}; its versions are {known}")

    @explained()
    def promote(self, reference: str, alias: str = CHAMPION) -> Version:
        if not re.fullmatch(r"[\w-]{1,255}", alias, re.ASCII) or re.fullmatch(
            r"(?i)latest|v\d+", alias
        ):
            raise InputError(f"{alias!r} cannot be an alias: use letters, digits, _ and -")
        chosen = self.find(reference)
        with self._locked(chosen.name):
            self._client.set_registered_model_alias(chosen.name, alias, str(chosen.version))
        return self.find(f"{chosen.name}/{chosen.version}")

    @explained()
    def download(self, version: Version, folder: Path) -> None:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        uri = self._client.tracking_uri
        get_artifact_repository(version.source, uri).download_artifacts("", str(folder))

    def register(
        self, name: str, checkpoint: Path, run_id: str, tags: Mapping[str, str]
    ) -> Registered:
        """Add a version unless its `checkpoint` tag is known, and crown it if it has earned that.

        Each step can be repeated after a crash. An alias has no compare-and-set, hence the lock.
        """
        with self._home.lock("registry"):
            self._create(name)
            if not any(own.tags["checkpoint"] == tags["checkpoint"] for own in self.versions(name)):
                self._add(name, checkpoint, run_id, tags)
        with self._locked(name):
            versions = self.versions(name)
            new = next(own for own in versions if own.tags["checkpoint"] == tags["checkpoint"])
            champion = next((own for own in versions if own.champion), None)
            note = _why_not(new, champion) if champion and not new.champion else ""
            if not note:
                self._client.set_registered_model_alias(name, CHAMPION, str(new.version))
            # From here on, running the study again leaves a choice made by hand alone.
            self._client.set_model_version_tag(name, str(new.version), "judged", "true")
        return Registered(name, new.version, not note, note)

    def _create(self, name: str) -> None:
        from mlflow.exceptions import MlflowException

        try:
            self._client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    @contextmanager
    def _locked(self, name: str) -> Iterator[None]:
        with self._home.lock("registry"):
            if server_uri() is None:
                yield
                return
            flag = f"{FLAG}{uuid.uuid4().hex}"
            try:
                self._take_turn(name, flag)
                yield
            finally:
                self._client.delete_registered_model_tag(name, flag)

    def _take_turn(self, name: str, flag: str) -> None:
        """A lock across hosts, from the model's tags: it is held by whoever raises a flag and
        then sees no other. A flag that outlasts many looks was left by a killed process."""
        looks = Counter[str]()
        while True:
            self._client.set_registered_model_tag(name, flag, "choosing the champion")
            tags = self._client.get_registered_model(name).tags
            if not (others := [key for key in tags if key.startswith(FLAG) and key != flag]):
                return
            self._client.delete_registered_model_tag(name, flag)
            looks.update(others)
            for other in others:
                if looks[other] == 10:
                    say(f"Another host is choosing the champion of {name}; waiting for it.")
                if looks[other] > MOST_LOOKS:
                    self._client.delete_registered_model_tag(name, other)
            time.sleep(random.SystemRandom().uniform(0, 1))

    def _add(self, name: str, checkpoint: Path, run_id: str, tags: Mapping[str, str]) -> None:
        from eartune.search.registry.packaging import package

        with tempfile.TemporaryDirectory() as folder:
            description = package(checkpoint, Path(folder, "model"))
            self._client.log_artifacts(run_id, f"{folder}/model", file_name(name))
        source = f"{self._client.get_run(run_id).info.artifact_uri}/{file_name(name)}"
        self._client.create_model_version(name, source, run_id, dict(tags), description=description)


def _why_not(new: Version, champion: Version) -> str:
    stays = f"Version {champion.version} stays champion"
    promote = f"`eartune promote {new.name}/{new.version}` overrules that."
    if other := [what for tag, what in TERMS.items() if new.tags[tag] != champion.tags.get(tag)]:
        return f"{stays}: it was scored with other {' and '.join(other)}. {promote}"
    if new.dev <= champion.dev:
        return f"{stays}: it scores {champion.dev:.3f} on dev, and this {new.dev:.3f}."
    return f"{stays}: it was promoted over this one. {promote}" if "judged" in new.tags else ""
