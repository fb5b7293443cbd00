"""Answers for the test part of a model's own corpus, such as a challenge asks for."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError
from eartune.data_io.tables.columns import COLUMNS
from eartune.data_io.tables.table import Table
from eartune.search.deployment.decisions import Pooling
from eartune.search.deployment.model import HomeLike, Model, load_model
from eartune.search.deployment.output import Output
from eartune.search.deployment.prediction import predict_corpora
from eartune.search.evaluation.parts import find_recorded
from eartune.search.evaluation.sources import read_again
from eartune.search.messages.failures import explained
from eartune.search.messages.progress import say

# The headers that may name the rows of a table of features, in the order of preference.
NAMING_HEADERS = ("file", *COLUMNS["file"], "name", "id")


@explained()
def predict_part(
    model: Model | str | Path,
    part: str = "test",
    *,
    home: HomeLike = None,
    each_clip: bool = False,
    output: str | Path | None = None,
) -> pd.DataFrame:
    """Answer for every test row of the model's own corpus, whether it has a label or not.

    Args:
        model: A loaded model, a name such as "emodb.emotion/3", or a pulled folder.
        part: Only "test" is possible, since the model was trained or tuned on the other parts.
        home: The folder of runs and models.
        each_clip: Give a row for each clip even if the model has `decide_by`.
        output: A new CSV file to write as well.

    Returns:
        A table like that of `Model.predict`, in the order of the manifest and with its file names.

    >>> len(predict_part("voices.addressee/1"))
    10
    """
    if part != "test":
        raise InputError(
            f"--part should be test, not {part}: the model was trained or tuned on the other parts"
        )
    checked_output = Output.checked(output)
    model = load_model(model, home=home)
    pooling = Pooling.checked(model.classifier, together=False, each_clip=each_clip)
    corpus = _with_row_names(_test_rows(model))
    table = predict_corpora(model.classifier, [corpus], pooling, checked_output)
    first_answer = next(iter(model.classifier.task.columns))
    if unanswered := table[first_answer].isna().sum():
        say(f"Note: {unanswered} of {len(table)} rows have no answer, since no speech was found.")
    return table


def _test_rows(model: Model) -> Corpus:
    """Unlike `evaluate`, this keeps a row that repeats a training clip: an entry needs them all."""
    record = model.classifier.record
    corpus = read_again(model, record.corpus)
    examples = corpus.examples
    recorded, _ = find_recorded(corpus, record.test_examples, "test")
    test_speakers = set(record.groups["test"]) - set(record.used_groups[record.corpus]) - {""}
    of_test_speaker = examples["group"].isin(test_speakers) & (examples["split"] == "")
    rows = np.union1d(recorded, np.flatnonzero((examples["split"] == "test") | of_test_speaker))
    if not len(rows):
        raise InputError(f"{record.corpus} has no test part: add rows whose `split` is test")
    return corpus.take(rows)


def _with_row_names(corpus: Corpus) -> Corpus:
    """A table of features with its rows named as its own column names them, if one does."""
    if not corpus.values.shape[1]:
        return corpus
    table = Table(corpus.source, corpus.columns)
    column = next(filter(None, map(table.find, NAMING_HEADERS)), None)
    if column is None:
        return corpus
    return replace(corpus, examples=corpus.examples.assign(name=corpus.columns[column]))
