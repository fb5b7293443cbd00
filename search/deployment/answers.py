"""What a model says about some examples, and the table in which users see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from eartune.data_io.corpus import Floats, Indices
from eartune.models.classifier import Classifier
from eartune.models.signature import decision_headers, warning_header
from eartune.models.tasks.task import Task

NO_SPEECH = "No speech was found."
TOGETHER = "all"
"""The name of the one decision that the user asks for about all the clips."""


@dataclass(frozen=True)
class Inference:
    """A model's predictions for some examples, with what it noticed about each."""

    predictions: Floats
    """A row for each example, even for one without speech."""
    has_speech: npt.NDArray[np.bool_]
    """Always true for a model that does not look for speech."""
    warnings: Sequence[str | None]

    def __len__(self) -> int:
        return len(self.predictions)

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

    def split(self) -> list[Self]:
        """An inference for each example."""
        rows = [slice(row, row + 1) for row in range(len(self))]
        return [
            type(self)(self.predictions[row], self.has_speech[row], self.warnings[row])
            for row in rows
        ]

    def pooled(self, task: Task, units: Indices) -> Self:
        """An inference for each decision. `units` numbers them from 0, without gaps."""
        has_speech = np.bincount(units, weights=self.has_speech) > 0
        # A decision without any speech keeps its clips only so that it has a row.
        counted = self.has_speech | ~has_speech[units]
        predictions = task.pool(self.predictions[counted], units[counted])
        warnings_by_unit: list[list[str | None]] = [[] for _ in has_speech]
        for unit, warning in zip(units, self.warnings, strict=True):
            warnings_by_unit[unit].append(warning)
        return type(self)(predictions, has_speech, list(map(_one_warning, warnings_by_unit)))


def _one_warning(warnings: Sequence[str | None]) -> str | None:
    """The first warning of a decision's clips, and how many have one unless all have the same."""
    given = [warning for warning in warnings if warning]
    if not given or len(set(warnings)) == 1:
        return warnings[0]
    return f"In {len(given)} of {len(warnings)} clips: {given[0]}"


def answer_table(
    classifier: Classifier, inference: Inference, places: pd.DataFrame | None = None
) -> pd.DataFrame:
    """An answer for each example, after the columns of `places`, which say where it is.

    The answer for an example without speech is empty, apart from its warning.
    """
    if classifier.record.decide_by and len(inference):
        # The model's thresholds and calibration are those of decisions, so each clip becomes one.
        inference = inference.pooled(classifier.task, np.arange(len(inference)))
    return _table(classifier, inference, places)


def decision_table(
    classifier: Classifier, inference: Inference, decisions: Sequence[str]
) -> pd.DataFrame:
    """An answer for each person or visit that `decisions` names, in the order of their first clips.

    It is indexed by the model's `decide_by`, and its first column counts the clips.
    """
    units, names = pd.Index(decisions, dtype="str").factorize()
    name_header, count_header = decision_headers(classifier)
    places = pd.DataFrame({count_header: np.bincount(units)}, index=names.rename(name_header))
    return _table(classifier, inference.pooled(classifier.task, units), places)


def _table(
    classifier: Classifier, inference: Inference, places: pd.DataFrame | None
) -> pd.DataFrame:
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
    headers = table.columns.tolist()
    rows = table.to_numpy(object, na_value=None).tolist()
    return [dict(zip(headers, row, strict=True)) for row in rows]


def nested_rows(classifier: Classifier, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Rows as the command line prints them in JSON: each one's place, answer and warning."""
    task = classifier.task
    warning = warning_header(classifier)
    answer_headers = {*task.columns, warning}
    nested = []
    for row in rows:
        place = {header: cell for header, cell in row.items() if header not in answer_headers}
        nested.append(place | task.nested(row))
        if warning:
            nested[-1]["warning"] = row[warning]
    return nested
