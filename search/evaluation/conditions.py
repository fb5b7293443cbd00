"""A model's scores on degraded copies of the examples that it is evaluated on."""

from collections.abc import Iterator

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError
from eartune.features.augmentation.copies import CONDITIONS, Condition
from eartune.features.extraction import Copies, given_features
from eartune.search.deployment.answers import Inference
from eartune.search.deployment.inference import infer
from eartune.search.deployment.model import Model
from eartune.search.executors.extraction import features_of


def require_audio(model: Model, corpus: Corpus) -> list[str]:
    """Refuse a model that no condition could affect. Return remarks on one that is partly so."""
    frontend = model.classifier.frontend
    given = given_features(corpus, frontend)
    extracted = [name for name in frontend.audio_sets if name not in given]
    others = " and ".join(name for name in frontend.sets if name not in extracted)
    if not extracted:
        raise InputError(
            f"--conditions degrades audio, but {model.reference} reads only the features "
            f"{others}, which are not extracted from audio here"
        )
    if others:
        return [f"The conditions degrade only the audio, and leave the features {others} clean."]
    return []


def infer_conditions(model: Model, corpus: Corpus) -> Iterator[tuple[str, Inference]]:
    """What the model says about the examples in each condition."""
    copies = [Copies(corpus, Condition(name)) for name in CONDITIONS]
    extracted = features_of(copies, model.classifier.frontend)
    for name, features in zip(CONDITIONS, extracted, strict=True):
        yield name, infer(model.classifier, features)
