"""Each kind of target's `activate` and `calibrate`, as ONNX operators on rows of outputs."""

import numpy as np

from eartune.features.graphs.graph import Graph
from eartune.models.tasks.classification import TINY
from eartune.models.tasks.multilabel import LEAST_PROBABILITY
from eartune.models.tasks.task import Calibration, Task


def add_activation(graph: Graph, logits: str, task: Task) -> str:
    if task.activation == "softmax":
        return graph.add("Softmax", logits)
    if task.activation == "sigmoid":
        return _add_sigmoid(graph, logits)
    return logits


def add_calibration(graph: Graph, predictions: str, task: Task, calibration: Calibration) -> str:
    if task.activation == "softmax":
        logarithms = graph.add("Log", graph.add("Max", predictions, TINY))
        return graph.add("Softmax", graph.add("Div", logarithms, float(calibration)))
    slopes, intercepts = np.asarray(calibration)
    if task.activation == "sigmoid":
        predictions = _add_logit(graph, predictions)
    return add_activation(graph, add_line(graph, predictions, slopes, intercepts), task)


def add_line(graph: Graph, values: str, slopes: np.ndarray, intercepts: np.ndarray) -> str:
    return graph.add("Add", graph.add("Mul", values, slopes), intercepts)


def _add_sigmoid(graph: Graph, logits: str) -> str:
    """The operator Sigmoid is too coarse near 0 and 1 for the logit that calibration takes."""
    one = graph.constant(1, np.float64)
    odds_against = graph.add("Exp", graph.add("Neg", graph.cast(logits, np.float64)))
    return graph.cast(graph.add("Div", one, graph.add("Add", one, odds_against)), np.float32)


def _add_logit(graph: Graph, probabilities: str) -> str:
    least = graph.constant(LEAST_PROBABILITY, np.float64)
    most = graph.constant(1 - LEAST_PROBABILITY, np.float64)
    clipped = graph.add("Clip", graph.cast(probabilities, np.float64), least, most)
    odds = graph.add("Div", clipped, graph.add("Sub", graph.constant(1, np.float64), clipped))
    return graph.add("Log", graph.cast(odds, np.float32))
