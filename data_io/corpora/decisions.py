"""`decide_by`: the person or visit about whom all of some clips give one decision."""

from dataclasses import replace

import pandas as pd

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, Problem, raise_problems, suggestion
from eartune.data_io.tables.headers import header_key
from eartune.data_io.tables.spelling import respell
from eartune.data_io.tables.table import Table


def with_decisions(corpus: Corpus, decide_by: str) -> Corpus:
    """The corpus with each example's `decision`, or an `InputError` if any lacks one."""
    corpus, problems = read_decisions(corpus, decide_by)
    raise_problems(corpus.source, problems)
    return corpus


def read_decisions(corpus: Corpus, decide_by: str) -> tuple[Corpus, list[Problem]]:
    """The corpus with each example's `decision`, and the problems of the rows that have one.

    A challenge hides the speakers of its unlabelled test rows, so each is decided by itself.
    """
    examples = corpus.examples
    units = _units(corpus, decide_by)
    is_hidden = units.isin(["", "?"]) & ~corpus.is_labelled & (examples["split"] == "test")
    units = units.mask(is_hidden, examples["name"])
    corpus = replace(corpus, examples=examples.assign(decision=units))
    places = corpus.places()
    problems: list[Problem] = [
        (places[position], f"{decide_by} is empty") for position in units.index[units == ""]
    ]
    # A person's numbers may differ from clip to clip, and their mean is then what is true.
    if corpus.kind != "regression":
        problems += _contradictions(corpus, decide_by)
    return corpus, problems


def _units(corpus: Corpus, decide_by: str) -> pd.Series:
    speakers = corpus.examples["group"]
    table = Table(corpus.source, corpus.columns, headers=dict(corpus.headers))
    column = table.find(decide_by)
    if corpus.unit != "example" and corpus.unit in (column, header_key(decide_by)):
        return speakers
    if column is None or column == "label":
        hint = suggestion(decide_by, set(table.user_headers()) - {table.headers.get("label")})
        if header_key(decide_by) == "speaker":
            hint = "; name it with `columns: {speaker: YOUR_COLUMN}`"
        raise InputError(f"decide_by: {corpus.source} has no column {decide_by}{hint}")
    units = respell(corpus.columns[column])
    # Visits are often numbered 1, 2 and 3 for each person, and only the pair names a visit.
    speakers_per_unit = speakers[units != ""].groupby(units).nunique()
    if speakers_per_unit.max() > max(speakers.nunique() / 2, 1):
        return (speakers + "/" + units).where(units != "", "")
    return units


def _contradictions(corpus: Corpus, decide_by: str) -> list[Problem]:
    """The rows whose label is not the commonest one of their unit."""
    examples = corpus.examples[["decision", "label"]]
    examples = examples[corpus.is_labelled & (examples["decision"] != "")]
    agreeing = examples.groupby(["decision", "label"])["label"].transform("size")
    usual_row = agreeing.groupby(examples["decision"]).transform("idxmax")
    usual_label = examples["label"].loc[usual_row].to_numpy()
    places = corpus.places()
    problems: list[Problem] = []
    for position, unit, label in examples[examples["label"] != usual_label].itertuples():
        other = usual_row[position]
        place = places[other] if isinstance(places[other], str) else f"row {places[other]}"
        problem = (
            f"{decide_by} {unit} is {label} here, but {examples['label'][other]} in {place}; "
            "with `decide_by`, each has one label"
        )
        problems.append((places[position], problem))
    return problems
