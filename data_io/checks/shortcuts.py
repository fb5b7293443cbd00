"""How well the label can be told with no listening: from a clip's length, or from other columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
import pandas as pd

from eartune.data_io.checks.probes import ClassProbe, NumberProbe, Probe
from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.splits.folds import grouped_folds, most_folds
from eartune.data_io.splits.grouping import UNLINKED, Grouping
from eartune.data_io.tables.cells import Mask
from eartune.data_io.tables.table import Table

_FOLDS = 10
_ROWS_PER_STRATUM = 2000
_MOST_COLUMNS = 50
_MOST_TARGETS = 30
_MOST_CATEGORIES = 500
_QUIETEST = -90
_AUDIO_STANDARD_ERRORS = 3
_FALSE_ALARMS = 0.05
"""The chance that any column is reported where none tells the label."""
_NOT_PROPERTIES = frozenset({
    "file", "label", "speaker", "split", "split (unused)", "fold", "start", "end", "text",
    "dialogue", "overlapper", "overlappee",
})  # fmt: skip


@dataclass(frozen=True)
class Shortcut:
    """How well one property alone tells one target, on speakers that were held out."""

    name: str
    origin: Literal["audio", "column"]
    target: str
    """It is empty for classes."""
    metric: str
    score: float
    chance: float
    is_telling: bool
    """The score is above chance by enough to matter, and by more than luck explains."""


def try_shortcuts(corpus: Corpus, grouping: Grouping) -> list[Shortcut]:
    """Try each clip's duration, level and sample rate, and each other column, on these rows."""
    # Keys are digests, so the first rows of each stratum are a sample that ignores row order.
    sample = grouping.table.groupby("stratum").head(_ROWS_PER_STRATUM)
    grouping = grouping.take(sample.index.to_numpy())
    corpus = corpus.take(grouping.rows)
    of_audio = list(_audio_properties(corpus))
    of_columns = list(column_properties(corpus))
    if not (of_audio or of_columns) or (count := most_folds([grouping], _FOLDS)) < 2:
        return []
    (folds,) = grouped_folds([grouping], count)
    held_out = [np.isin(grouping.rows, held) for _, held in folds]
    decisions = grouping.table["decision"].to_numpy()
    units = np.where(decisions == UNLINKED, np.arange(len(corpus)), decisions)
    members = grouping.table["member"].to_numpy()

    probes = list(_probes(corpus, held_out, units))
    tests = max(len(of_columns) * len(probes), 1)
    errors_needed = {
        "audio": _AUDIO_STANDARD_ERRORS,
        "column": NormalDist().inv_cdf(1 - _FALSE_ALARMS / tests),
    }
    shortcuts = []
    for found in [*of_audio, *of_columns]:
        # What belongs to the speaker, such as age, is seen once however many clips they have.
        is_of_speaker = pd.Series(found.codes).groupby(members).nunique().max() == 1
        independent = members if is_of_speaker and found.origin == "column" else units
        for probe, rows in probes:
            score = found.score(probe, rows)
            luck = errors_needed[found.origin] * probe.standard_error(independent[rows])
            is_telling = score > probe.chance + max(probe.margin, luck)
            facts = (probe.target, probe.metric, score, probe.chance, is_telling)
            shortcuts.append(Shortcut(found.name, found.origin, *facts))
    return shortcuts


@dataclass(frozen=True)
class Property:
    """Something that is known of each example without listening."""

    name: str
    origin: Literal["audio", "column"]
    codes: Indices
    """A number for each example, equal where the property is."""
    numbers: pd.Series | None
    is_category: bool

    def score(self, probe: Probe, rows: Mask) -> float:
        """A site may be coded as a number, so a column is tried in both ways."""
        scores = [probe.score_categories(self.codes[rows])] if self.is_category else []
        if self.numbers is not None:
            scores.append(probe.score_numbers(self.numbers.to_numpy(float)[rows]))
        return max(scores)


def _audio_properties(corpus: Corpus) -> Iterator[Property]:
    examples = corpus.examples
    if examples["seconds"].isna().any():
        return
    properties = {
        "duration": np.log(examples["seconds"]),
        "level": examples["level"].clip(lower=_QUIETEST),
        "sample rate": examples["rate"],
    }
    for name, values in properties.items():
        if values.nunique() > 1:
            is_category = name == "sample rate"
            numbers = None if is_category else values
            yield Property(name, "audio", pd.factorize(values)[0], numbers, is_category)


def column_properties(corpus: Corpus) -> Iterator[Property]:
    """The columns that the study does not use; of a wide table, those with the fewest values."""
    used = _NOT_PROPERTIES | (corpus.headers.keys() - {"channel"})
    sizes = corpus.columns[[name for name in corpus.columns if name not in used]].nunique()
    for name, size in sizes[sizes > 1].sort_values(kind="stable").head(_MOST_COLUMNS).items():
        cells = corpus.columns[name].astype("str")
        table = Table.of_column(cells, comma_is_decimal=True)
        numbers = table.numbers("cells").replace([np.inf, -np.inf], np.nan)
        are_numbers = not table.problems
        is_category = size <= min(_MOST_CATEGORIES, len(cells) / 2)
        if are_numbers or is_category:
            codes = pd.factorize(cells.str.casefold(), sort=True)[0]
            yield Property(name, "column", codes, numbers if are_numbers else None, is_category)


def _probes(corpus: Corpus, held_out: list[Mask], units: Indices) -> Iterator[tuple[Probe, Mask]]:
    """A probe for each target, with the rows that have a value for it."""
    targets = corpus.targets.iloc[:, :_MOST_TARGETS]
    if corpus.kind == "classification":
        targets = pd.DataFrame({"": corpus.examples["label"]})
    for name in targets:
        rows = targets[name].notna().to_numpy()
        values = targets[name][rows]
        if values.nunique() < 2:
            continue
        # A person with many clips does not count for more.
        _, unit_of_row, sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
        weights = 1 / sizes[unit_of_row]
        folds = [held[rows] for held in held_out]
        if corpus.kind == "regression":
            yield NumberProbe(name, values.to_numpy(float), folds, weights), rows
        else:
            yield ClassProbe(name, pd.factorize(values, sort=True)[0], folds, weights), rows
