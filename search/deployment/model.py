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
from eartune.search.deployment.provenance import note_changed_extractors
from eartune.search.messages.failures import explained
from eartune.search.registry.packaging import DATA
from eartune.search.registry.versions import Registry
from eartune.search.storage.home import Home
from eartune.search.tracking.client import has_runs

if TYPE_CHECKING:
    import pandas as pd

    from eartune.search.deployment.given import Given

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

    def predict(
        self,
        audio: "Given",
        rate: int | None = None,
        *,
        words: str | Path | None = None,
        whole: bool = False,
        output: str | Path | None = None,
    ) -> "pd.DataFrame":
        """A row for each example, indexed by file: its `label` and a probability for each class.

        `audio` is files, folders, manifests or tables; arrays of samples at `rate`; or, for a model
        of words alone, transcripts. A model of overlaps takes calls, with their `words`, and gives
        a row for each overlap. A long recording is refused unless it is to be labelled `whole`.
        `output` names a new CSV or TextGrid file to write as well.
        """
        from eartune.search.deployment.output import Output
        from eartune.search.deployment.prediction import predict

        spoken, to = Path(words).expanduser() if words else None, Output.at(output)
        return predict(self.classifier, audio, rate, words=spoken, whole=whole, output=to)

    def timeline(
        self,
        audio: "Given",
        rate: int | None = None,
        *,
        window: float | None = None,
        hop: float | None = None,
        output: str | Path | None = None,
    ) -> "pd.DataFrame":
        """Like `predict`, with a row and its `start` and `end` for each window of each recording.

        By default the `window` is 3 s, and the `hop` between windows' starts is the window.
        """
        from eartune.search.deployment.output import Output
        from eartune.search.deployment.timeline import timeline

        to = Output.at(output)
        return timeline(self.classifier, audio, rate, window=window, hop=hop, output=to)

    def __repr__(self) -> str:
        return f"Model({self.reference!r}, classes={list(self.classes)})"


@explained()
def load_model(reference: "str | Path | Model", *, home: HomeLike = None) -> Model:
    """`CORPUS.TASK` (the champion), `CORPUS.TASK/3`, `CORPUS.TASK@alias`, or a pulled folder."""
    if isinstance(reference, Model):
        return reference
    folder = Path(os.path.expanduser(reference), DATA)  # noqa: PTH111 (never raises)
    if (folder / DESCRIPTION).exists() or isinstance(reference, os.PathLike):
        name, classifier = str(reference), load_classifier(folder)
    elif folder.parent.is_dir() and not has_runs(Home.at(home)):
        raise InputError(f"{reference} is not a model's folder, as `eartune pull` writes one")
    else:
        registry = Registry(Home.at(home))
        version = registry.find(reference)
        with tempfile.TemporaryDirectory() as scratch:
            registry.download(version, Path(scratch))
            classifier = load_classifier(Path(scratch, DATA))
        name = f"{version.name}/{version.version}"
    note_changed_extractors(classifier)
    return Model(name, classifier, Home.at(home))
