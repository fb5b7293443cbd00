"""How a score separates two classes at every threshold."""

import numpy as np
import pandas as pd

from eartune.models.evaluation.intervals import Doubles, Hits


def threshold_curve(is_positive: Hits, scores: Doubles) -> pd.DataFrame:
    """The sensitivity, specificity and precision of calling a score positive from a threshold on.

    The thresholds fall from infinity through each distinct score, so the rows are the points of
    both the ROC curve and the precision-recall curve. Both classes must have examples.
    """
    from sklearn.metrics import roc_curve

    false_rates, sensitivities, thresholds = roc_curve(is_positive, scores, drop_intermediate=False)
    true_alarms = sensitivities * np.count_nonzero(is_positive)
    alarms = true_alarms + false_rates * np.count_nonzero(~is_positive)
    precisions = np.divide(true_alarms, alarms, out=np.full(len(alarms), np.nan), where=alarms > 0)
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "sensitivity": sensitivities,
            "specificity": 1 - false_rates,
            "precision": precisions,
        }
    )


def equal_error_rate(curve: pd.DataFrame) -> float:
    """The error rate at which misses and false alarms are equally likely, along the ROC curve.

    >>> is_positive = np.array([False, False, True, False, True, True])
    >>> round(equal_error_rate(threshold_curve(is_positive, np.arange(6.0))), 3)
    0.333
    """
    false_alarms = 1 - curve["specificity"]
    misses = 1 - curve["sensitivity"]
    return float(np.interp(0, false_alarms - misses, false_alarms))


def average_precision(curve: pd.DataFrame) -> float:
    """The area under the precision-recall curve, without interpolation."""
    return float((curve["sensitivity"].diff() * curve["precision"]).sum())
