"""MLflow's registry: a model for each corpus and task, whose best version is the `champion`."""

import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from eartune.data_io.errors import InputError, suggestion
from eartune.models.classifier import Classifier
from eartune.models.cost import Cost, cost_fields
from eartune.models.storage import DamagedModel, load_classifier, model_checksum
from eartune.search.messages.failures import explained, without_passwords
from eartune.search.messages.progress import say
from eartune.search.registry.champion import (
    CHOICE_TAG,
    Choice,
    best_version,
    limits_note,
    rightful_champion,
    terms_key,
    why_not_champion,
)
from eartune.search.registry.files import VersionFiles, with_dev
from eartune.search.registry.locks import model_lock
from eartune.search.registry.model_version import CHAMPION, Version, advice_on_general
from eartune.search.registry.packaging import DATA, package
from eartune.search.registry.scores import fair_dev
from eartune.search.storage.home import Home
from eartune.search.study.limits import NO_LIMITS, Limits
from eartune.search.tracking.client import keeps_artifacts, open_client, server_uri, trial_runs

REFERENCE = re.compile(r"(?:models:/)?(?P<name>[^/@]+)(?:/(?P<version>\d{1,9})|@(?P<alias>.+))?")
# A shared registry also holds other programs' versions, which lack some of these tags.
OUR_TAGS = {"checkpoint", "trial", "dev", "dev_examples"}
ALIAS = re.compile(r"(?!(?i:latest|v\d+)$)[\w-]{1,255}", re.ASCII)


@dataclass(frozen=True)
class Registered:
    """What became of a search's winner on one corpus."""

    name: str
    version: int
    champion: bool
    note: str
    """Why another version is the champion, if one is, and what breaks the study's limits."""
    dev: float
    trials: list[int]
    """An ensemble has several."""
    refit: bool
    """Whether it was trained again on train and dev, after `dev` was scored."""
    general: bool
    """Whether it is the study's model for audio from none of its corpora."""
    latency: float | None
    megabytes: float | None

    @classmethod
    def of(cls, version: Version, *, champion: bool, note: str) -> Self:
        return cls(
            name=version.name,
            version=version.version,
            champion=champion,
            note=note,
            dev=version.dev,
            trials=version.trials,
            refit=version.is_refit,
            general=version.is_general,
            **cost_fields(version.cost),
        )

    def to_row(self) -> dict[str, Any]:
        """As a row of a flat table."""
        return asdict(self) | {"trials": "+".join(map(str, self.trials))}

    def __str__(self) -> str:
        """As `search` announces it."""
        facts = f"dev {self.dev:.3f}"
        if self.latency is not None and self.megabytes is not None:
            facts += f", {Cost(self.latency, self.megabytes)}"
        sentences = [f"Registered {self.name} version {self.version} ({facts})."]
        if self.refit:
            sentences.append("It was refitted on train and dev, and keeps its earlier dev score.")
        if self.champion:
            sentences.append("It is the champion.")
        if self.note:
            sentences.append(self.note)
        if self.general:
            sentences.append(advice_on_general(self.name))
        return " ".join(sentences)


class Registry:
    """The registered models of a home, or of the server that MLFLOW_TRACKING_URI names."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._client = open_client(home)
        self._files = VersionFiles(home, self._client)

    @explained()
    def names(self) -> list[str]:
        """The names of all registered models."""
        page = self._client.search_registered_models()
        names = [model.name for model in page]
        while page.token:
            page = self._client.search_registered_models(page_token=page.token)
            names += [model.name for model in page]
        return names

    @explained()
    def versions(self, name: str) -> list[Version]:
        """A model's versions, oldest first. If its champion was deleted, a successor is chosen."""
        versions = self._examined(name)
        successor = self._successor(name, versions)
        if successor is None:
            return versions
        if server_uri() or self._home.is_writable:
            with model_lock(self._home, self._client, name):
                # Another process may have chosen a champion in the meantime.
                if not any(version.champion for version in self._stored(name)):
                    self._crown(successor, by_rule=True)
        crowned = replace(successor, aliases=sorted([*successor.aliases, CHAMPION]))
        return [crowned if version is successor else version for version in versions]

    def model_name(self, reference: str) -> str:
        """The registered model that `NAME`, `NAME/3` or `NAME@alias` belongs to."""
        return self._parse(reference)["name"]

    @explained()
    def find(self, reference: str) -> Version:
        """The version that `NAME`, `NAME/3` or `NAME@alias` means."""
        parts = self._parse(reference)
        name = parts["name"]
        versions = self._stored(name)
        if parts["version"]:
            wanted = f"version {parts['version']}"
            found = [version for version in versions if version.version == int(parts["version"])]
        else:
            alias = parts["alias"] or CHAMPION
            wanted = f"alias {alias}"
            found = [version for version in versions if alias in version.aliases]
            if not found and alias == CHAMPION:
                # Listing the versions lets one of them succeed a deleted champion.
                for version in self.versions(name):
                    if version.champion:
                        return version
        if found:
            return self._completed(found[0])
        if not versions:
            raise InputError(f"{name} has no version that Eartune made")
        known = ", ".join(str(version.version) for version in versions)
        raise InputError(
            f"{name} has no {wanted}; its versions are {known}. "
            f"Name one, as in {versions[-1].reference}, or `eartune promote` it."
        )

    @explained()
    def latest_of_study(self, name: str, study_id: str) -> Version | None:
        """The version of this model that a study registered last, champion or not."""
        versions = self._stored(name) if name in self.names() else []
        for version in reversed(versions):
            if version.study_id == study_id and not version.is_copy:
                return self._completed(version)
        return None

    @explained()
    def load(self, version: Version) -> Classifier:
        """The version's classifier, with its fair dev score. Raises DamagedModel if it is lost."""
        with self._files.checked(version) as (_, classifier):
            return with_dev(classifier, version.dev)

    @explained()
    def download(self, version: Version, folder: Path) -> None:
        """Copy the version's files, once checked, into `folder`."""
        with self._files.checked(version) as (stored, _):
            # The permissions of a read-only home must not come along, so copytree will not do.
            for path in filter(Path.is_file, stored.rglob("*")):
                copy = folder / path.relative_to(stored)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)

    @explained()
    def repair(self, name: str) -> None:
        """Restore the versions that release 0.1.0 overwrote, while their checkpoints remain."""
        if name in self.names():
            self._examined(name)

    @explained()
    def promote(self, reference: str, alias: str = CHAMPION) -> Version:
        """Point an alias at a version. A champion so chosen stays until a person moves it."""
        if not ALIAS.fullmatch(alias):
            raise InputError(f"{alias!r} cannot be an alias: use letters, digits, _ and -")
        chosen = self.find(reference)
        with model_lock(self._home, self._client, chosen.name):
            self.load(chosen)  # A damaged version is refused.
            if alias == CHAMPION:
                self._crown(chosen, by_rule=False)
            else:
                self._client.set_registered_model_alias(chosen.name, alias, str(chosen.version))
        return self.find(chosen.reference)

    def holds(self, name: str, identity: str) -> bool:
        """Whether the model has a sound version whose `checkpoint` tag is this `identity`."""
        versions = self._stored(name) if name in self.names() else []
        known = (version for version in versions if version.is_made_of(identity))
        return any(not self._with_damage(version).damage for version in known)

    def register(
        self,
        name: str,
        checkpoint: Path,
        run_id: str,
        tags: Mapping[str, str],
        limits: Limits = NO_LIMITS,
    ) -> Registered:
        """Add a version unless its `checkpoint` tag is known, and apply the champion rule.

        Each step can be repeated after a crash.
        """
        identity = tags["checkpoint"]
        with self._home.lock("registry"):
            self._create(name)
            if not self.holds(name, identity):
                self._add(name, checkpoint, run_id, tags)
        with model_lock(self._home, self._client, name):
            versions = self._examined(name)
            new = next(version for version in reversed(versions) if version.is_made_of(identity))
            earlier = next((version for version in versions if version.champion), None)
            choice = self._choice(name, versions)
            champion = rightful_champion(versions, new, choice, limits)
            by_person = champion.champion and choice.was_by_person(champion)
            if champion.champion:
                # Later versions must not blur how a champion of release 0.1.0 was chosen.
                self._record(name, Choice([champion.version], not by_person, terms_key(champion)))
            else:
                self._crown(champion, by_rule=True)
        self._mark_trials(new)
        note = limits_note(champion, earlier, limits)
        if champion is not new:
            note = f"{why_not_champion(new, champion, by_person=by_person)} {note}".strip()
        return Registered.of(new, champion=champion is new, note=note)

    def _parse(self, reference: str) -> re.Match[str]:
        parts = REFERENCE.fullmatch(reference)
        names = self.names()
        if parts is None or parts["name"] not in names:
            raise InputError(
                f"{reference} is no registered model or folder{suggestion(reference, names)}"
            )
        return parts

    def _stored(self, name: str) -> list[Version]:
        """Eartune's versions of a model as their tags describe them, oldest first."""
        aliases = self._client.get_registered_model(name).aliases
        # MLflow's filters have no escapes. Eartune's own names hold no quotes.
        quote = '"' if "'" in name else "'"
        if quote in name:
            return []
        found = self._client.search_model_versions(f"name = {quote}{name}{quote}")
        versions = [_version(stored, aliases) for stored in found if stored.tags.keys() >= OUR_TAGS]
        return sorted(versions, key=lambda version: version.version)

    def _completed(self, version: Version) -> Version:
        """Add what release 0.1.0 did not put in a version's tags."""
        if not version.is_from_first_release:
            return version
        return replace(
            version,
            dev=fair_dev(version, self._client, self._home),
            speaker_dependent=self._files.is_speaker_dependent(version),
        )

    def _examined(self, name: str) -> list[Version]:
        """All versions, completed. Those that release 0.1.0 may have overwritten are checked."""
        stored = self._stored(name)
        sources = [version.source for version in stored]
        versions = []
        for version in map(self._completed, stored):
            is_at_risk = len(version.trials) > 1 or sources.count(version.source) > 1
            should_check = version.is_from_first_release and is_at_risk
            versions.append(self._with_damage(version) if should_check else version)
        return versions

    def _with_damage(self, version: Version) -> Version:
        try:
            self.load(version)
        except DamagedModel as error:
            return replace(version, damage=str(error))
        return version

    def _choice(self, name: str, versions: Sequence[Version]) -> Choice:
        return Choice.read(self._client.get_registered_model(name).tags, versions)

    def _successor(self, name: str, versions: Sequence[Version]) -> Version | None:
        if any(version.champion for version in versions):
            return None
        return best_version(versions, self._choice(name, versions).terms)

    def _crown(self, version: Version, *, by_rule: bool) -> None:
        name = version.name
        choice = Choice([version.version], by_rule, terms_key(version))
        # Should this be cut short, the alias must not seem to have been moved by hand.
        previous = self._client.get_registered_model(name).aliases.get(CHAMPION)
        both = choice.versions if previous is None else [version.version, int(previous)]
        self._record(name, replace(choice, versions=both))
        self._client.set_registered_model_alias(name, CHAMPION, str(version.version))
        self._record(name, choice)

    def _record(self, name: str, choice: Choice) -> None:
        self._client.set_registered_model_tag(name, CHOICE_TAG, choice.to_tag())

    def _create(self, name: str) -> None:
        from mlflow.exceptions import MlflowException

        try:
            self._client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def _add(self, name: str, checkpoint: Path, run_id: str, tags: Mapping[str, str]) -> None:
        from eartune.search.registry.card import model_summary

        classifier = with_dev(load_classifier(checkpoint), float(tags["dev"]))
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "model")
            card = package(classifier, folder)
            facts = {
                "score": "fair",
                "checksum": model_checksum(folder / DATA),
                "speaker_dependent": str(classifier.record.speaker_dependent).lower(),
            }
            source = self._files.upload(folder, name, run_id)
        self._client.create_model_version(name, source, run_id, {**tags, **facts}, description=card)
        if not self._client.get_registered_model(name).description:
            self._client.update_registered_model(name, model_summary(classifier))
        if not keeps_artifacts() and not source.startswith(f"{self._home.artifact_root}/"):
            say(f"The files of {name} are kept in {without_passwords(source)}, not in the home.")

    def _mark_trials(self, version: Version) -> None:
        """Show in MLflow's table of trials which of them make up the version."""
        for run in trial_runs(self._client, version.run_id, version.trials):
            if run.info.lifecycle_stage == "active":
                self._client.set_tag(run.info.run_id, "registered", f"version {version.version}")


def _version(stored: Any, aliases: Mapping[str, int | str]) -> Version:
    number = int(stored.version)
    return Version(
        name=stored.name,
        version=number,
        aliases=sorted(alias for alias, target in aliases.items() if int(target) == number),
        run_id=stored.run_id,
        source=stored.source,
        tags=stored.tags,
        dev=float(stored.tags["dev"]),
        speaker_dependent=stored.tags.get("speaker_dependent") == "true",
    )
