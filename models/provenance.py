"""What made a model: the libraries, the extractors, and a user's own code or tool."""

import importlib.metadata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError
from eartune.features.extraction import given_features
from eartune.features.plugins import code_digest, find_class
from eartune.features.sets import Frontend
from eartune.models.classifier import Classifier
from eartune.models.family import FAMILIES, Family

LIBRARIES = ("eartune", "opensmile", "scikit-learn", "keras", "tensorflow", "optuna", "numpy")
OWN_COLUMNS = "the corpus's own columns"


@cache
def versions() -> dict[str, str]:
    """The installed version of each library that shapes a model."""
    return {name: importlib.metadata.version(name) for name in LIBRARIES}


def feature_versions(corpus: Corpus, frontend: Frontend) -> dict[str, str]:
    """Where each audio feature set of this corpus comes from, for `Record.versions`."""
    given = given_features(corpus.take([0]), frontend)
    return {
        name: OWN_COLUMNS if name in given else frontend.version(name)
        for name in frontend.audio_sets
    }


def family_versions(families: Iterable[str]) -> dict[str, str]:
    """A digest of the code of each family that is a user's own, for `Record.versions`."""
    digests = {
        name: code_digest(find_class(name, FAMILIES, Family, "model"))
        for name in families
        if name not in FAMILIES
    }
    return {name: f"code {digest}" for name, digest in digests.items() if digest}


def own_columns(classifier: Classifier) -> dict[str, list[str]]:
    """The sets whose values came from the user's own tool, for which no extractor can stand in."""
    frontend = classifier.frontend
    return {
        name: frontend.names(name)
        for name in frontend.audio_sets
        if classifier.record.versions.get(name) == OWN_COLUMNS
    }


def changes_since_training(classifier: Classifier) -> list[str]:
    """A sentence for each of the model's extractors and families that is not as it was."""
    frontend = classifier.frontend
    recorded = classifier.record.versions
    changes = []
    # A missing extra, checkpoint or module is reported later, when it is needed.
    for name in frontend.audio_sets:
        if recorded.get(name, OWN_COLUMNS) == OWN_COLUMNS:
            continue
        with suppress(InputError):
            if frontend.has_changed(name, recorded[name]):
                changes.append(
                    f"the model was trained on `{name}` features of version {recorded[name]}, "
                    f"but this machine makes version {frontend.version(name)}."
                )
    for name in dict.fromkeys(member.family for member in classifier.members):
        with suppress(InputError):
            if name in recorded and family_versions([name]).get(name) != recorded[name]:
                changes.append(f"the code of `{name}` has changed since the model was trained.")
    return changes
