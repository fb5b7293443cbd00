"""A registered or pulled model, as users hold it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from eartune.data_io.errors import InputError
from eartune.models.classifier import Classifier
from eartune.models.storage import DESCRIPTION, load_classifier
from eartune.search.deployment.provenance import warn_of_changes
from eartune.search.messages.failures import explained
from eartune.search.registry.model_version import Version
from eartune.search.registry.packaging import DATA
from eartune.search.storage.home import Home

if TYPE_CHECKING:
    import pandas as pd

    from eartune.search.deployment.arguments import Items
    from eartune.search.deployment.live import Stream

HomeLike = str | Path | None


@dataclass(frozen=True, repr=False)
class Model:
    """A trained model, as `load_model` returns it.

    >>> model = load_model("voices.addressee/1")
    >>> model.predict("voices/audio/s01_001.wav")["label"].tolist()
    ['human']
    """

    reference: str
    """`NAME/VERSION`, or the folder that it was loaded from."""
    classifier: Classifier
    home: Home
    version: Version | None = None
    """Its entry in the registry. A model that was loaded from a folder has none."""

    @property
    def classes(self) -> Sequence[str]:
        """The names of the model's outputs, in the order of its columns."""
        return list(self.classifier.task.names)

    @property
    def dev(self) -> float:
        """The model's dev score, by its study's metric."""
        return self.classifier.record.dev

    def predict(
        self,
        audio: "Items",
        rate: int | None = None,
        *,
        words: str | Path | None = None,
        whole: bool = False,
        together: bool = False,
        each_clip: bool = False,
        output: str | Path | None = None,
    ) -> "pd.DataFrame":
        """Label new examples.

        Args:
            audio: One or more audio files, folders, manifests or tables, or else one or more
                arrays of samples. A DataFrame or a Hugging Face dataset serves as a manifest. A
                model of words alone also takes transcripts, and a model of overlaps takes calls.
            rate: The arrays' sample rate in hertz. An array that comes as
                `{"array": samples, "sampling_rate": rate}` needs none.
            words: The table of the calls' word times, for a model of overlaps.
            whole: Give one label even to a recording of over two minutes.
            together: For a model with `decide_by`, take all the clips for one decision.
            each_clip: For a model with `decide_by`, answer for each clip by itself.
            output: A new CSV or TextGrid file to write as well.

        Returns:
            A row for each example or overlap, indexed by file, with its `label` and a probability
            for each class, or else its `value` and the `low` and `high` ends of a 90% interval. A
            `warning` marks input that is unlike the training data, and a clip without speech, whose
            other cells are empty. Models of Eartune 0.1.0 give no warnings. If the model has
            `decide_by` and the manifest has that column, there is a row for each person or visit.
        """
        # Commands that only list or evaluate models start sooner without these imports.
        from eartune.data_io.corpora.python_data import as_path
        from eartune.search.deployment.decisions import Pooling
        from eartune.search.deployment.output import Output
        from eartune.search.deployment.prediction import predict

        return predict(
            self.classifier,
            audio,
            rate,
            words=None if words is None else as_path(words).expanduser(),
            whole=whole,
            pooling=Pooling.checked(self.classifier, together=together, each_clip=each_clip),
            output=Output.checked(output),
        )

    def timeline(
        self,
        audio: "Items",
        rate: int | None = None,
        *,
        window: float | None = None,
        hop: float | None = None,
        output: str | Path | None = None,
    ) -> "pd.DataFrame":
        """Label long recordings window by window.

        Args:
            audio: One or more audio files, folders or manifests, or else arrays of samples.
            rate: The arrays' sample rate in hertz.
            window: The length of a window in seconds; by default 3.
            hop: The seconds between the starts of windows; by default the window's length.
            output: A new CSV or TextGrid file to write as well.

        Returns:
            A table like that of `predict`, with a row for each window and its `start` and `end`.
            If the model trims its audio, the windows cover only the stretches of speech.
        """
        from eartune.search.deployment.output import Output
        from eartune.search.deployment.timeline import timeline

        checked = Output.checked(output)
        return timeline(self.classifier, audio, rate, window=window, hop=hop, output=checked)

    def stream(
        self, rate: int = 16_000, *, window: float | None = None, hop: float | None = None
    ) -> "Stream":
        """Label live audio as it comes, with the answers that `timeline` gives for all of it.

        A model of overlaps takes a call's two channels instead, and gives the answers of `predict`,
        each as soon as it has heard the overlap's `first` seconds.

        Args:
            rate: The audio's sample rate in hertz.
            window: The length of a window in seconds; by default 3.
            hop: The seconds between the starts of windows; by default the window's length.

        Returns:
            A stream. Its `feed(samples)` returns the answers that are ready, and its `finish()`
            returns the rest once the audio has ended.
        """
        from eartune.search.deployment.live import open_stream

        return open_stream(self.classifier, rate, window=window, hop=hop)

    def __repr__(self) -> str:
        return f"Model({self.reference!r}, classes={self.classes})"


@explained()
def load_model(reference: "str | Path | Model", *, home: HomeLike = None) -> Model:
    """Load a registered or pulled model.

    Args:
        reference: `CORPUS.TASK` for the champion, `CORPUS.TASK/3` for a version,
            `CORPUS.TASK@alias`, or a folder that `pull` wrote.
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.

    Returns:
        The model. A warning is printed if its features or its family's code have changed since
        it was trained.

    >>> load_model("voices.addressee/1")
    Model('voices.addressee/1', classes=['human', 'machine'])
    """
    if isinstance(reference, Model):
        return reference
    if not isinstance(reference, str | os.PathLike):
        raise InputError(f"expected a model's name or folder; got {type(reference).__name__}")
    model_home = Home.at(home)
    # Path.expanduser would raise an error for a name such as `~model`.
    folder = Path(os.path.expanduser(reference))  # noqa: PTH111
    if (folder / DATA / DESCRIPTION).exists() or isinstance(reference, os.PathLike):
        model = Model(str(reference), load_classifier(folder / DATA), model_home)
    else:
        model = _registered_model(reference, model_home, is_folder=folder.is_dir())
    warn_of_changes(model.classifier)
    return model


def _registered_model(reference: str, home: Home, *, is_folder: bool) -> Model:
    # A pulled model starts sooner without these imports.
    from eartune.search.registry.versions import Registry
    from eartune.search.tracking.client import has_runs

    if is_folder and not has_runs(home):
        raise InputError(f"{reference} is not a model's folder, as `eartune pull` writes one")
    registry = Registry(home)
    version = registry.find(reference)
    return Model(f"{version.name}/{version.version}", registry.load(version), home, version)
