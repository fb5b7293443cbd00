"""How the learning rate changes from one epoch to the next."""

import math

from eartune.features.parameters import Params

RATE_DROP = 10


def next_learning_rate(rate: float, params: Params, *, epochs_done: int, stale: int) -> float:
    """The rate of the next epoch, given the last one's and the epochs since dev last improved.

    >>> params = {"schedule": "cosine", "learning_rate": 0.2, "epochs": 4}
    >>> next_learning_rate(0.17, params, epochs_done=2, stale=0)
    0.1
    """
    if params["schedule"] == "cosine":
        progress = epochs_done / params["epochs"]
        return params["learning_rate"] * (1 + math.cos(math.pi * progress)) / 2
    if stale > 0 and stale % _epochs_before_a_drop(params) == 0:
        return rate / RATE_DROP
    return rate


def _epochs_before_a_drop(params: Params) -> int:
    if params["drop_after"] == "auto":
        # Following `patience` keeps the drop ahead of the stop, whatever a study sets it to.
        return max(params["patience"] * 3 // 4, 1)
    return params["drop_after"]
