"""Temperature scaling, which makes probabilities honest and changes no predicted label."""

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.models.tasks.classification import softmax

TINY = np.finfo(np.float32).tiny
TEMPERATURES = (0.01, 100.0)


def apply_temperature(probabilities: Floats, temperature: float) -> Floats:
    return softmax(np.log(np.maximum(probabilities, TINY), dtype=np.float64) / temperature)


def fit_temperature(probabilities: Floats, truth: Indices) -> float:
    """The temperature that best explains labels on which the model was not fitted."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    count, classes = probabilities.shape
    # As in Platt's method, the targets allow for one more error, or a faultless dev part would
    # ask for certainty.
    doubt = 1 / (count + 2)
    targets = np.where(np.eye(classes, dtype=bool)[truth], 1 - doubt, doubt / (classes - 1))
    logs = np.log(np.maximum(probabilities, TINY), dtype=np.float64)

    def loss(log_temperature: float) -> float:
        return -(targets * log_softmax(logs / np.exp(log_temperature), axis=1)).sum()

    return float(np.exp(minimize_scalar(loss, bounds=np.log(TEMPERATURES), method="bounded").x))
