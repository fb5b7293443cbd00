"""Whether a model's features can be made here as they were made in training."""

from contextlib import suppress

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError
from eartune.features.extraction import given_features
from eartune.features.sets import Frontend
from eartune.models.classifier import Classifier
from eartune.search.progress import say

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


def note_changed_extractors(classifier: Classifier) -> None:
    for name in classifier.frontend.audio_sets:
        then = classifier.record.versions.get(name)
        if then in (None, OWN_COLUMNS):
            continue
        # A missing extra or checkpoint is reported when features are needed.
        with suppress(InputError):
            if (now := classifier.frontend.extractor(name).version()) != then:
                say(
                    f"Warning: the model was trained on `{name}` features of version {then}, but "
                    f"this machine makes version {now}. Its answers may differ."
                )
