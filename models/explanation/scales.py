"""Putting the outputs of every kind of task on scales on which their changes can be compared."""

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.models.tasks.task import Task

# Single precision cannot tell a probability from 1 much more finely than this.
SMALLEST_PROBABILITY = 1e-7


def on_open_scale(predictions: Floats, task: Task) -> Floats:
    """Log-odds in the place of probabilities, which saturate. Ratings stay as they are."""
    if task.activation == "identity":
        return predictions
    if task.activation == "sigmoid":
        for_it = predictions.clip(min=SMALLEST_PROBABILITY)
        against = (1 - predictions).clip(min=SMALLEST_PROBABILITY)
    else:
        # The other classes' sum stays exact where one less the probability would round to zero.
        for_it = predictions.clip(min=np.finfo(np.float32).tiny)
        against = for_it @ (1 - np.eye(len(task.names), dtype=np.float32))
    return np.log(for_it) - np.log(against)


def spread_of(outputs: Floats) -> Floats:
    """The standard deviation of each output, or 1 for an output that is constant."""
    spread = outputs.std(axis=0)
    return np.where(spread > 0, spread, 1)


def outputs_of_answer(predictions: Floats, task: Task) -> Indices:
    """The outputs that make up the answer for one clip: its class, or else all of them."""
    if task.activation == "softmax":
        return task.decide(predictions)
    return np.arange(len(task.names))
