"""Whether a model's features can be made here as they were made in training."""

from contextlib import suppress

from eartune.data_io.errors import InputError
from eartune.models.classifier import Classifier
from eartune.models.provenance import OWN_COLUMNS
from eartune.search.messages.progress import say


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
