"""MLflow's way into a stored model. Every MLmodel file names this module, so it must not move."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from eartune.data_io.errors import InputError
from eartune.models.storage import load_classifier
from eartune.search.deployment.provenance import warn_of_changes
from eartune.search.deployment.scoring import Scorer


class Pyfunc:
    """A model as `mlflow.pyfunc` calls it."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def predict(self, rows: pd.DataFrame, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """An answer for each row, or for each decision. MLflow has made its input a table."""
        from mlflow.exceptions import MlflowException

        # MLflow turns {"audio": [first, second]} into one cell that holds the list.
        if rows.shape == (1, 1) and isinstance(rows.iat[0, 0], list):
            rows = pd.DataFrame(rows.iat[0, 0])
        switches = {name: bool((params or {}).get(name)) for name in ("whole", "together")}
        try:
            answers = self._scorer(rows.to_dict("records"), **switches)
        except InputError as error:
            # MLflow's server hides the message of any other exception from its client.
            raise MlflowException.invalid_parameter_value(str(error)) from error
        table = pd.DataFrame(answers, index=rows.index if len(answers) == len(rows) else None)
        # MLflow's server would write an empty cell as NaN, which is not JSON. None becomes null.
        for header in table.columns[table.isna().any()]:
            table[header] = table[header].astype(object).where(table[header].notna(), None)
        return table


def _load_pyfunc(folder: str) -> Pyfunc:
    classifier = load_classifier(Path(folder))
    warn_of_changes(classifier)
    return Pyfunc(Scorer(classifier))
