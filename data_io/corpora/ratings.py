"""A table with a row for each clip and rater, and the clip that each of its rows is about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from eartune.data_io.corpora.audio_files import fill_template
from eartune.data_io.corpora.fields import (
    ColumnNames,
    Conditions,
    Name,
    Names,
    label_headers,
    single_headers,
)
from eartune.data_io.corpora.python_data import as_path
from eartune.data_io.corpora.selection import select_rows
from eartune.data_io.corpus import Indices
from eartune.data_io.errors import SHOWN_PROBLEMS, did_you_mean, raise_problems, some
from eartune.data_io.paths import loose_name
from eartune.data_io.tables.columns import COLUMNS
from eartune.data_io.tables.spelling import respell
from eartune.data_io.tables.table import Table, read_table

_COLUMNS = {
    "file": (*COLUMNS["file"], "clip", "stimulus", "item", "id"),
    "rater": (
        "rater_id", "annotator", "annotator_id", "listener", "listener_id", "judge", "expert",
        "coder", "worker", "worker_id", "evaluator", "labeller", "labeler", "participant",
    ),
    "label": (*COLUMNS["label"], "rating", "score", "vote", "response", "value"),
    "scale": ("question", "dimension", "attribute", "aspect", "measure", "trait", "variable"),
    "start": COLUMNS["start"],
}  # fmt: skip
_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)
_HINTED = 5  # A hint compares a name with all of the manifest's.


class RatingsSource(BaseModel):
    """A corpus's `ratings`. A path by itself stands for `{table: PATH}`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    table: Path
    where: dict[Name, Names] = Field(default_factory=dict)
    exclude: Conditions = ()
    columns: ColumnNames = Field(default_factory=dict)
    """The table's own header for `file`, `rater`, `label`, `scale` or `start`."""
    skip_unknown: bool = False
    """Pass over the ratings of clips that the corpus does not list."""

    @model_validator(mode="before")
    @classmethod
    def _name_the_table(cls, given: object) -> object:
        if isinstance(given, RatingsSource):
            return given
        if isinstance(given, dict) and cls.model_fields.keys() & given.keys():
            return given | {"table": as_path(given["table"])} if "table" in given else given
        return {"table": as_path(given)}


def open_ratings(source: RatingsSource, labels: Sequence[str], template: str | None) -> Table:
    """The rows that the study uses.

    Unless the source names its own, the columns of labels are `labels`, as in the corpus's table.
    The corpus's `template` makes the files' names if no column has them.
    """
    renamed = single_headers(source.columns)
    if labels and not label_headers(source.columns):
        renamed["label"] = labels[0]
    required = ["rater", "label"] if template else ["file", "rater", "label"]
    table = read_table(source.table, _COLUMNS, required=required, renamed=renamed)
    if table.cells.empty:
        raise_problems(table.path, [(None, "there are no rows below the header")])
    if template and "file" not in table.headers:
        table.cells["file"] = fill_template(table, template)
        table.headers["file"] = "file"
    select_rows(table, source.where, source.exclude)
    table.cells = table.cells.assign(rater=respell(table.cells["rater"]))
    is_anonymous = table.cells["rater"] == ""
    table.problems.extend((row, "rater is empty") for row in table.cells.index[is_anonymous])
    return table


def match_clips(ratings: Table, listed: Table, used: Table, *, skip_unknown: bool) -> Indices:
    """The position among the `used` rows of each rating's clip.

    `listed` is the corpus's whole table. Ratings of clips that the study leaves out are dropped,
    and one of a clip that is not listed at all is a problem.
    """
    column = "file" if "file" in listed.headers else listed.find(ratings.headers["file"])
    if column is None:
        problem = f"{listed.path.name} has no column {ratings.headers['file']} to find clips by"
        raise_problems(ratings.path, [("ratings", problem)])
    names = listed.cells[column].unique()
    typed = ratings.cells["file"]
    by_start = "start" in ratings.headers and "start" in listed.headers

    def keys(table: Table, files: pd.Series) -> pd.Index:
        if by_start:
            files = files + " from " + table.seconds("start").fillna(0).map("{:.3f} s".format)
        return pd.Index(files.fillna(""))

    rated = keys(ratings, typed.map(_same_clips(typed.unique(), names)).astype("str"))
    # The corpus's own times are checked when its clips are read.
    all_keys = keys(replace(listed, problems=[]), listed.cells[column])
    used_keys = keys(replace(used, problems=[]), used.cells[column])

    if not skip_unknown:
        unknown = typed[~rated.isin(all_keys) | (rated == "")]
        for number, (row, name) in enumerate(unknown.items()):
            hint = did_you_mean(name, names) if number < _HINTED and name not in names else ""
            what = "has no clip with this start in" if name in names else "is not in"
            problem = f"{name} {what} {listed.path.name}{hint}" if name else "file is empty"
            ratings.problems.append((row, problem))
    is_repeated = used_keys.duplicated(keep=False)
    for row, name in typed[rated.isin(used_keys[is_repeated])].head(SHOWN_PROBLEMS).items():
        problem = f"{name} is in several rows of {listed.path.name}; give each rating a start"
        ratings.problems.append((row, problem))

    found = used_keys[~is_repeated].get_indexer(rated)
    ratings.cells = ratings.cells[found >= 0]
    if ratings.cells.empty:
        problem = f"no rating is about a clip of {listed.path.name} that the study uses"
        raise_problems(ratings.path, [*ratings.problems, (None, problem)])
    return np.flatnonzero(~is_repeated)[found[found >= 0]]


def refuse_mixed_scales(ratings: Table, examples: Indices, chosen: Iterable[str]) -> None:
    """Note a problem if raters answered several questions about a clip, in a row for each.

    That can be so where the questions' column is not recognised as the `scale`, and their mean
    would mean nothing. A column among the `chosen` ones of `where` is mixed on purpose.
    """
    cells = ratings.cells
    pairs = [examples, cells["rater"].to_numpy(), ratings.column("scale").to_numpy()]
    is_repeat = pd.MultiIndex.from_arrays(pairs).duplicated()
    if is_repeat.mean() < 0.25:
        return
    exempt = {*ratings.headers, *map(ratings.find, chosen)}
    others = cells.drop(columns=[column for column in cells if column in exempt])
    varying = [name for name in others if others[name].groupby(pairs).nunique().max() > 1]
    if varying:
        column = min(varying, key=lambda name: others[name].nunique())
        values = sorted(cells[column].unique())
        row, repeat = next(cells[is_repeat].iterrows())
        problem = (
            f"{repeat['rater']} rates {repeat['file']} again, since the table has several values "
            f"of {column} ({some(values, 6)}); choose under `ratings` with "
            f"`where: {{{column}: {values[0]}}}`, or keep all apart with "
            f"`columns: {{scale: {column}}}`"
        )
        ratings.problems.append((row, problem))


def _same_clips(typed: Iterable[str], listed: Sequence[str]) -> dict[str, str]:
    """The listed name that each typed one stands for, where there is just one.

    Either name may lack the suffix or the leading folders of the other.

    >>> _same_clips(["a", "x\\\\b.wav", "y/b.wav"], ["x/a.wav", "x/b.flac"])
    {'a': 'x/a.wav', 'x\\\\b.wav': 'x/b.flac'}
    """
    exact = set(listed)
    by_stem = defaultdict(list)
    for name in listed:
        by_stem[_steps(name)[:1]].append(name)
    same = {}
    for name in typed:
        steps = _steps(name)
        candidates = [name] if name in exact else by_stem[steps[:1]]
        fitting = [
            other
            for other in candidates
            if all(ours == theirs for ours, theirs in zip(steps, _steps(other), strict=False))
        ]
        if len(fitting) == 1:
            same[name] = fitting[0]
    return same


def _steps(name: str) -> tuple[str, ...]:
    """The file's stem, and then its folders from the nearest to the farthest."""
    steps = re.split(r"[/\\]", _SUFFIX.sub("", loose_name(name)))
    return tuple(step for step in reversed(steps) if step not in ("", ".", ".."))
