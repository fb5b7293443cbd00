"""Models of any family and features, with real preprocessing but random weights.

They stand in for trained ones where a test is about the way from an input to an answer.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from network_inputs import params_of
from sounds import utterance

from eartune.features.extraction import features_in_memory
from eartune.features.parameters import Range
from eartune.features.preprocessing import fit_preprocessors
from eartune.features.rows import Rows
from eartune.features.sets import Frontend, extractor_class
from eartune.models.family import find_family
from eartune.models.member import Member
from eartune.models.networks.backend import keras
from eartune.models.networks.network import Network
from eartune.models.networks.pretrained import BlockShape, pack_changes, pretrained_weights
from eartune.models.recipe import declared_parameters
from eartune.models.tasks.classification import Classification

TEXTS = [("please go",), ("stop that",), ("please go now",), ("stop it now please",)]
TASK = Classification(("human", "machine"))


def model_of(template, sets, members, task=TASK, sides=1, **fitted):
    """A loaded model with the record of `template`, and these settings of its feature `sets`.

    Each of `members` is a family, its sets joined by +, and its parameters. `fitted` replaces
    fields of every member.
    """
    settings = {
        name: extractor_class(name)(**given).model_dump(mode="json")
        if name not in ("table", "ngrams", "tokens")
        else {}
        for name, given in sets.items()
    }
    frontend = Frontend(
        sets=settings, sides=sides, table=("pitch", "jitter") if "table" in sets else ()
    )
    rng = np.random.default_rng(0)
    given = (
        {"table": (Rows.of(list(rng.normal(size=(4, 1, 2)).astype("f4"))),)}
        if frontend.table
        else {}
    )
    signals = [clips * sides for clips in _signals()]
    features = features_in_memory(frontend, signals, TEXTS, given)
    made = [_member(*member, features, rng) for member in members]
    fitted = {"calibration": 0.7} | fitted
    classifier = replace(
        template.classifier.with_task(task),
        frontend=frontend,
        record=template.classifier.record.model_copy(update={"metric": next(iter(task.metrics))}),
        members=[replace(one, share=place + 1, **fitted) for place, one in enumerate(made)],
        familiarity=None,
    )
    return replace(template, classifier=classifier)


@cache
def _signals():
    return [[(utterance(seed).astype("f4"), 16_000)] for seed in range(len(TEXTS))]


def _member(model, joined_sets, changes, features, rng):
    sets = tuple(joined_sets.split("+"))
    params = {}
    for name, parameter in declared_parameters(model, [sets]).items():
        domain = parameter.default
        params[name] = domain.low if isinstance(domain, Range) else domain[0]
    params |= params_of(model, projection=4, relevance=0) | changes
    (preprocessor,) = fit_preprocessors([features], [None], sets, features.frontend, params)
    inputs = preprocessor(features)
    if model in ("ridge", "svm"):
        weights = _linear_weights(inputs.dense(), params, rng)
    else:
        weights = _network_weights(find_family(model), inputs, params, rng)
    return Member(model, params, 2, preprocessor, weights)


def _linear_weights(vectors, params, rng):
    weights = {"bias": np.array([0.1, -0.1], "f4")}
    width = vectors.shape[1]
    if params.get("kernel") == "rbf":
        weights |= {"support": vectors, "gamma": np.array(0.2 / width)}
        width = len(vectors)
    return weights | {"kernel": rng.normal(0, 0.5 / width**0.5, (width, 2)).astype("f4")}


def _network_weights(family, inputs, params, rng):
    blocks = inputs.extractor.top_blocks(params["blocks"]) if "blocks" in params else []
    resolved = family.resolve(params, inputs) | {"shapes": tuple(map(BlockShape.of, blocks))}
    pretrained = pretrained_weights(blocks)
    keras.utils.set_random_seed(0)
    start = Network(family, family.layout(inputs, resolved, 2)).get_weights() | pretrained
    weights = {
        name: np.asarray(array + rng.uniform(-0.1, 0.15, array.shape), "f4")
        for name, array in start.items()
    }
    return pack_changes(weights, pretrained)
