"""An evaluation as a table with a row for each example."""

import pandas as pd

from eartune.models.evaluation.results import Evaluation


def prediction_table(result: Evaluation) -> pd.DataFrame:
    """Each example's place, speaker and truth, followed by the columns of its prediction."""
    return result.prediction_table()
