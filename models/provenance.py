"""What made a model's features: the libraries, the extractors, or the user's own tool."""

import importlib.metadata
from functools import cache

from eartune.data_io.corpus import Corpus
from eartune.features.extraction import given_features
from eartune.features.sets import Frontend
from eartune.models.classifier import Classifier

OWN_COLUMNS = "the corpus's own columns"


def feature_versions(corpus: Corpus, frontend: Frontend) -> dict[str, str]:
    """Where each audio feature set of this corpus comes from, for `Record.versions`."""
    given = given_features(corpus.take([0]), frontend)
    return {
        name: OWN_COLUMNS if name in given else frontend.extractor(name).version()
        for name in frontend.audio_sets
    }


def own_columns(classifier: Classifier) -> dict[str, list[str]]:
    """The sets whose values came from the user's own tool, for which no extractor can stand in."""
    frontend, versions = classifier.frontend, classifier.record.versions
    own = (name for name in frontend.audio_sets if versions.get(name) == OWN_COLUMNS)
    return {name: frontend.names(name) for name in own}


LIBRARIES = ("eartune", "opensmile", "scikit-learn", "keras", "tensorflow", "optuna", "numpy")


@cache
def versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in LIBRARIES}
