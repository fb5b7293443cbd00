"""Checking an exported model against `predict`."""

import numpy as np

from eartune.data_io.errors import EartuneError
from eartune.features.encoders.embeddings import Embeddings
from eartune.features.graphs.runtime import new_session
from eartune.models.classifier import Classifier
from eartune.models.export.interface import Interface
from eartune.search.exporting.examples import Examples

FLOAT_TOLERANCE = 1e-3
# An 8-bit encoder rounds otherwise as soon as its samples differ in their last digit.
INTEGER_TOLERANCE = 0.02


def check_agreement(
    content: bytes, classifier: Classifier, interface: Interface, examples: Examples
) -> float:
    """Run an ONNX file's content on the examples, and return how far it is from `predict` at most.

    Raises an EartuneError if that is more than rounding explains.
    """
    features = examples.features
    each_alone = np.arange(len(features))
    expected = classifier.task.pool(classifier.probabilities(features), each_alone)
    if interface.trims:
        expected[~features.has_speech] = np.nan
    session = new_session(content)
    found = np.array(
        [
            session.run(None, interface.feed(features.take(np.array([number])), clips))[0]
            for number, clips in enumerate(examples.clips)
        ]
    )
    differences = np.nan_to_num(np.abs(found - expected))
    differences[np.isnan(found) != np.isnan(expected)] = np.inf
    largest = float(differences.max())
    if (differences > _tolerance(classifier, interface)).any():
        raise EartuneError(
            f"the exported model differs from `predict` by up to {largest:.3g} on "
            f"{len(found)} {examples.kind} examples, so nothing was written. This is a fault in "
            "Eartune or in ONNX Runtime; `eartune pull` still gives a model to deploy."
        )
    return largest


def _tolerance(classifier: Classifier, interface: Interface) -> float | np.ndarray:
    has_integers = any(
        isinstance(extractor, Embeddings) and extractor.precision == "int8"
        for extractor in interface.inside.values()
    )
    tolerance = INTEGER_TOLERANCE if has_integers else FLOAT_TOLERANCE
    if interface.output == "probabilities":
        return tolerance
    # Values come in any unit, so each is judged by the size of its dev predictions.
    return tolerance * np.nanmax(np.abs(classifier.dev_probabilities), axis=0)
