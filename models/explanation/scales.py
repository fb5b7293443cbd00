"""Predictions on a scale that does not saturate, as probabilities near 0 and 1 do."""

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.models.tasks.task import Task

# Single precision cannot tell a probability from 1 much more finely than this.
SMALLEST_PROBABILITY = 1e-7


def on_open_scale(predictions: Floats, task: Task) -> Floats:
    """Log-odds in the place of probabilities. Ratings stay as they are."""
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
