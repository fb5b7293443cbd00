"""MLflow's way into a stored model. Every MLmodel file names this module, so it must not move."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from eartune.data_io.errors import InputError
from eartune.models.storage import load_classifier
from eartune.search.deployment.provenance import note_changed_extractors
from eartune.search.deployment.scoring import Scorer


class Pyfunc:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def predict(self, rows: pd.DataFrame, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """MLflow has by now made a DataFrame of its input, to match the signature."""
        from mlflow.exceptions import MlflowException

        # It makes one cell of {"audio": [base64, base64]}.
        if rows.shape == (1, 1) and isinstance(cell := rows.iat[0, 0], list):
            rows = pd.DataFrame(cell)
        try:
            found = self._scorer(rows.to_dict("records"), whole=bool((params or {}).get("whole")))
        except InputError as error:
            # MLflow's server hides the message of any other exception from its client.
            raise MlflowException.invalid_parameter_value(str(error)) from error
        return found.set_axis(rows.index)


def _load_pyfunc(folder: str) -> Pyfunc:
    classifier = load_classifier(Path(folder))
    note_changed_extractors(classifier)
    return Pyfunc(Scorer(classifier))
