"""Small synthetic inputs and parameters for the tests of network families."""

import numpy as np

from eartune.features.inputs import Sequences
from eartune.features.normalisation import Scaler
from eartune.features.parameters import Range
from eartune.features.rows import Rows
from eartune.models.family import TrainingData, find_family
from eartune.models.tasks.classification import Classification

TASK = Classification(("a", "b", "c"))


def params_of(model, **changes):
    """The first default of each of the family's parameters, with two narrow layers."""
    defaults = {}
    for name, parameter in find_family(model).parameters.items():
        domain = parameter.default
        defaults[name] = domain.low if isinstance(domain, Range) else domain[0]
    return defaults | {"depth": 2, "width_1": 6, "width_2": 5, "noise": 0} | changes


def identity_scaler(width):
    return Scaler(np.zeros(width, "f4"), np.ones(width, "f4"), np.inf)


def as_sequences(clips, rate, layers=1, extractor=None):
    width = clips[0].shape[1]
    rows = Rows.of([clip.astype("f4") for clip in clips])
    groups = np.split(np.arange(width), layers)
    return Sequences(rows, identity_scaler(width), rate, groups=groups, extractor=extractor)


def training_data(make_inputs, examples=48):
    """A fold whose train and dev parts `make_inputs` draws from labels. It scores by accuracy."""
    labels = np.arange(examples) % 3

    def accuracy(predictions):
        return (predictions[0].argmax(1) == labels).mean()

    return TrainingData([make_inputs(labels)], [labels], [make_inputs(labels)], TASK, accuracy)


def fit(model, data, **changes):
    """The fit, each epoch's report, and the predictor that is restored from the weights."""
    family = find_family(model, TASK)
    params = params_of(model, **changes)
    epochs = []
    result = family.fit(data, params, 0, epochs.append)
    return result, epochs, family.predictor(result.weights, params, 3)
