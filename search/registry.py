"""MLflow's registry: a model for each corpus and task, whose best version is the `champion`."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eartune.data_io.errors import InputError, suggestion
from eartune.search.home import Home
from eartune.search.mlflow_store import open_client

CHAMPION = "champion"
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

    def names(self) -> list[str]:
        page = self._client.search_registered_models()
        names = [model.name for model in page]
        while page.token:
            page = self._client.search_registered_models(page_token=page.token)
            names += [model.name for model in page]
        return names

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

    def promote(self, reference: str, alias: str = CHAMPION) -> Version:
        if not re.fullmatch(r"[\w-]{1,255}", alias, re.ASCII) or re.fullmatch(
            r"(?i)latest|v\d+", alias
        ):
            raise InputError(f"{alias!r} cannot be an alias: use letters, digits, _ and -")
        chosen = self.find(reference)
        with self._home.lock("registry"):
            self._client.set_registered_model_alias(chosen.name, alias, str(chosen.version))
        return self.find(f"{chosen.name}/{chosen.version}")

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
            if name not in self.names():
                self._client.create_registered_model(name)
            if not any(own.tags["checkpoint"] == tags["checkpoint"] for own in self.versions(name)):
                self._add(name, checkpoint, run_id, tags)
            versions = self.versions(name)
            new = next(own for own in versions if own.tags["checkpoint"] == tags["checkpoint"])
            champion = next((own for own in versions if own.champion), None)
            note = _why_not(new, champion) if champion and not new.champion else ""
            if not note:
                self._client.set_registered_model_alias(name, CHAMPION, str(new.version))
            # From here on, running the study again leaves a choice made by hand alone.
            self._client.set_model_version_tag(name, str(new.version), "judged", "true")
        return Registered(name, new.version, not note, note)

    def _add(self, name: str, checkpoint: Path, run_id: str, tags: Mapping[str, str]) -> None:
        from eartune.search.packaging import package

        with tempfile.TemporaryDirectory() as folder:
            description = package(checkpoint, Path(folder, "model"))
            self._client.log_artifacts(run_id, f"{folder}/model", name)
        source = f"{self._client.get_run(run_id).info.artifact_uri}/{name}"
        self._client.create_model_version(name, source, run_id, dict(tags), description=description)


def _why_not(new: Version, champion: Version) -> str:
    stays = f"Version {champion.version} stays champion"
    promote = f"`eartune promote {new.name}/{new.version}` overrules that."
    if other := [what for tag, what in TERMS.items() if new.tags[tag] != champion.tags.get(tag)]:
        return f"{stays}: it was scored with other {' and '.join(other)}. {promote}"
    if new.dev <= champion.dev:
        return f"{stays}: it scores {champion.dev:.3f} on dev, and this {new.dev:.3f}."
    return f"{stays}: it was promoted over this one. {promote}" if "judged" in new.tags else ""
