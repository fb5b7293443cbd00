"""The whole graph: the feature sets, each member's predictions, and their mean."""

from typing import cast

import numpy as np

from eartune.data_io.errors import InputError
from eartune.features.extraction import Features
from eartune.features.graphs.graph import Graph
from eartune.features.inputs import Tokens, Vectors
from eartune.models.classifier import Classifier
from eartune.models.export.inputs import add_frames, add_tokens, add_vector, add_windows
from eartune.models.export.interface import Interface
from eartune.models.export.outputs import add_activation, add_calibration, add_line
from eartune.models.export.sets import Sets, add_preparation, add_sets
from eartune.models.family import FAMILIES, Weights, find_family
from eartune.models.member import Member
from eartune.models.networks.batches import prediction_hop
from eartune.models.networks.portable import PortableFamily
from eartune.models.provenance import own_columns
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.task import Task


def check_families(classifier: Classifier) -> None:
    """Raise an InputError if a member's family is code that has no graph."""
    for name in dict.fromkeys(member.family for member in classifier.members):
        family = find_family(name)
        is_portable = isinstance(family, PortableFamily) and not family.needs_keras()
        if name not in FAMILIES and not is_portable:
            raise InputError(
                f"the family {name} is your own code, which cannot be written as ONNX operators: "
                "deploy this model with `eartune pull`"
            )


def classifier_graph(classifier: Classifier, interface: Interface, example: Features) -> Graph:
    """The graph of what `predict` says about one example.

    The features of any `example` tell the shapes of the members' inputs.
    """
    graph = Graph()
    task = classifier.task
    sets, has_speech = add_sets(graph, interface)
    members = classifier.members
    rows = [_add_member(graph, sets, member, task, interface, example) for member in members]
    shares = np.array([member.share for member in members])
    mean = graph.add("MatMul", shares / shares.sum(), graph.add("Concat", *rows, axis=0))
    if isinstance(task, Classification) and task.pooled_temperature is not None:
        # With `decide_by`, `predict` takes a lone clip for a whole decision.
        mean = add_calibration(graph, mean, task, task.pooled_temperature)
    if has_speech:
        mean = graph.add("Where", has_speech, mean, np.nan)
    graph.output(interface.output, mean, [len(task.names)])
    return graph


def sets_to_prepare(classifier: Classifier, interface: Interface) -> list[str]:
    """The sets from outside that are extracted from a trimmed or levelled clip."""
    given = own_columns(classifier)
    return [
        name
        for name, extractor in interface.extractors.items()
        if name in interface.outside and name not in given
        if extractor.trim or extractor.normalise_level
    ]


def preparation_graph(interface: Interface, feature_sets: list[str]) -> Graph:
    """From `audio` to the samples that each set is extracted from: none if there is no speech."""
    graph = Graph()
    audio = graph.input("audio", ["samples"])
    for name in feature_sets:
        samples, has_speech = add_preparation(
            graph, audio, interface.rate, interface.extractors[name]
        )
        if has_speech:
            samples = graph.slice(
                samples, 0, graph.add("Where", has_speech, graph.length(samples), 0)
            )
        graph.output(name, samples, [f"{name}_samples"])
    return graph


def _add_member(
    graph: Graph, sets: Sets, member: Member, task: Task, interface: Interface, example: Features
) -> str:
    """The row that `Member.predict` gives."""
    fitted = member.preprocessor
    like = fitted(example)
    if isinstance(like, Tokens):
        inputs = add_tokens(graph, sets, fitted, interface.vocabulary)
    elif fitted.rate:
        inputs = add_frames(graph, sets, fitted)
    else:
        inputs = add_vector(graph, sets, fitted, cast(Vectors, like), interface.vocabulary)

    family = find_family(member.family, task)
    if isinstance(family, PortableFamily):
        network = family.restore(member.weights, member.completed_params(), member.classes, like)
        filled = ""  # A network without time does not read it.
        if fitted.rate:
            hop = prediction_hop(network.frames, network.params)
            inputs, filled = add_windows(graph, inputs, length=network.frames, hop=hop)
        logits = family.add_logits(graph, inputs, filled, network)
    else:
        logits = _add_linear_model(graph, inputs, member.weights)

    predictions = graph.add("ReduceMean", add_activation(graph, logits, task), [0])
    if member.scaling is not None:
        centres, spreads = member.scaling
        predictions = add_line(graph, predictions, spreads, centres)
    if member.calibration is None:
        return predictions
    return add_calibration(graph, predictions, task, member.calibration)


def _add_linear_model(graph: Graph, row: str, weights: Weights) -> str:
    """The raw outputs of `ridge` and `svm`. With an RBF kernel, they are linear in its values."""
    if "support" in weights:
        differences = graph.add("Sub", weights["support"], row)
        distances = graph.add("Transpose", graph.add("ReduceSumSquare", differences, [1]))
        row = graph.add("Exp", graph.add("Mul", distances, -float(weights["gamma"])))
    return graph.add("Add", graph.add("MatMul", row, weights["kernel"]), weights["bias"])
