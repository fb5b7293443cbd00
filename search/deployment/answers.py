"""What a model says about some examples, and the table in which users see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from eartune.data_io.corpus import Floats
from eartune.models.classifier import Classifier
from eartune.models.signature import warning_header

NO_SPEECH = "No speech was found."


@dataclass(frozen=True)
class Inference:
    """A model's predictions for some examples, with what it noticed about each."""

    predictions: Floats
    """A row for each example, even for one without speech."""
    has_speech: npt.NDArray[np.bool_]
    """Always true for a model that does not look for speech."""
    warnings: Sequence[str | None]

    @classmethod
    def joined(cls, parts: Sequence[Self], outputs: int) -> Self:
        """The parts' examples in order. Without any part, `outputs` still gives the width."""
        if not parts:
            return cls(np.empty((0, outputs), np.float32), np.empty(0, bool), [])
        return cls(
            np.vstack([part.predictions for part in parts]),
            np.concatenate([part.has_speech for part in parts]),
            [warning for part in parts for warning in part.warnings],
        )


def answer_table(
    classifier: Classifier, inference: Inference, places: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The answers, after the columns of `places`, which say where each example is.

    The answer for an example without speech is empty, apart from its warning.
    """
    table = classifier.task.answers(inference.predictions)
    if not inference.has_speech.all():
        table = table.where(pd.Series(inference.has_speech), axis=0)
    if header := warning_header(classifier):
        table[header] = pd.Series(inference.warnings, dtype="str")
    if places is None:
        return table
    return pd.concat([places.reset_index(drop=True), table], axis=1).set_axis(places.index)


def plain_rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """The table's rows in Python's own types, with None for an empty cell, as JSON needs them."""
    return [
        {header: None if pd.isna(cell) else cell for header, cell in row.items()}
        for row in table.to_dict("records")
    ]


def nested_row(classifier: Classifier, row: Mapping[str, Any]) -> dict[str, Any]:
    """A row as the command line prints it in JSON: its place, its answer and any warning."""
    task = classifier.task
    warning = warning_header(classifier)
    place = {key: cell for key, cell in row.items() if key not in task.columns and key != warning}
    nested = place | task.nested(row)
    if warning:
        nested["warning"] = row[warning]
    return nested
