"""A registered or pulled model, as users hold it."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from eartune.data_io.errors import InputError
from eartune.models.classifier import Classifier
from eartune.models.storage import DESCRIPTION, load_classifier
from eartune.search.home import Home
from eartune.search.mlflow_store import has_runs
from eartune.search.packaging import DATA
from eartune.search.registry import CHAMPION, Registry, Version

if TYPE_CHECKING:
    import pandas as pd

    from eartune.search.prediction import Audio

HomeLike = str | Path | None


@dataclass(frozen=True, repr=False)
class Model:
    reference: str
    """`NAME/VERSION`, or the folder that it was loaded from."""
    classifier: Classifier
    home: Home

    @property
    def classes(self) -> Sequence[str]:
        return self.classifier.classes

    @property
    def dev(self) -> float:
        return self.classifier.record.dev

    def predict(self, audio: "Audio | Sequence[Audio]", rate: int | None = None) -> "pd.DataFrame":
        """A row for each example, with its `label` and a probability for each class.

        `audio` is files, folders, manifests, or arrays of samples at `rate`.
        """
        from eartune.search.prediction import predict

        return predict(self.classifier, audio, rate)

    def __repr__(self) -> str:
        return f"Model({self.reference!r}, classes={list(self.classes)})"


def load_model(reference: "str | Path | Model", *, home: HomeLike = None) -> Model:
    """`CORPUS.TASK` (the champion), `CORPUS.TASK/3`, `CORPUS.TASK@alias`, or a pulled folder."""
    if isinstance(reference, Model):
        return reference
    if (Path(reference, DATA) / DESCRIPTION).exists() or isinstance(reference, os.PathLike):
        return Model(str(reference), load_classifier(Path(reference, DATA)), Home.at(home))
    registry = Registry(Home.at(home))
    version = registry.find(reference)
    with tempfile.TemporaryDirectory() as folder:
        registry.download(version, Path(folder))
        classifier = load_classifier(Path(folder, DATA))
    return Model(f"{version.name}/{version.version}", classifier, Home.at(home))


def pull(reference: str, folder: str | Path | None = None, *, home: HomeLike = None) -> Path:
    """Copy a registered model to a new folder, which then needs no registry, cache or corpus."""
    registry = Registry(Home.at(home))
    version = registry.find(reference)
    # Not the bare name, or the folder would from then on stand in for the champion.
    target = Path(folder or f"{version.name}-v{version.version}").expanduser().absolute()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{target} already exists and is not empty: name another folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as partial:
        (whole := Path(partial, "model")).mkdir()
        registry.download(version, whole)
        whole.replace(target)
    return target


def list_models(name: str | None = None, *, home: HomeLike = None) -> list[Version]:
    """Every version of one registered model, or of all."""
    if not has_runs(Home.at(home)):
        return []
    registry = Registry(Home.at(home))
    names = [registry.find(name).name] if name else registry.names()
    return [version for own in names for version in registry.versions(own)]


def promote(reference: str, *, alias: str = CHAMPION, home: HomeLike = None) -> Version:
    """Point an alias at `CORPUS.TASK/VERSION`."""
    return Registry(Home.at(home)).promote(reference, alias)
