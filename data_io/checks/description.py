"""A corpus in numbers: who says what in which part, and for how long."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eartune.data_io.checks.agreement import Agreement, agreement
from eartune.data_io.checks.label_findings import memberships
from eartune.data_io.checks.shortcuts import Shortcut, try_shortcuts
from eartune.data_io.corpus import PARTS, Corpus, Kind, Unit
from eartune.data_io.splits.parts import Split

_GRID_POINTS = 48
_BINS_PER_POINT = 16


@dataclass(frozen=True)
class Summary:
    """The values that some examples have for one target. Missing ones are not counted."""

    count: int
    mean: float
    sd: float
    min: float
    max: float


@dataclass(frozen=True)
class Description:
    """A corpus in plain values, so that `dataclasses.asdict` gives JSON."""

    examples: int
    unit: Unit
    """What splits keep whole: a speaker, a dialogue, or just an example."""
    speakers: int
    """How many speakers there are, or dialogues for overlaps. It is 0 if they are unknown."""
    seconds: float
    classes: dict[str, int]
    """The number of examples that have each class or label. It is empty for regression."""
    splits: dict[str, int]
    counts: dict[str, dict[str, dict[str, int]]]
    """Examples by class, part and speaker. The speaker is "" if unknown."""
    length_grid: list[float]
    """Evenly spaced lengths in seconds, from 0. It is empty without audio."""
    length_densities: dict[str, list[float]]
    """Each class's density, per second, at those lengths. Regression has one, named "all"."""
    kind: Kind
    unlabelled: int
    """How many test rows have no label."""
    decisions: int
    """How many people or visits `decide_by` decides on. It is 0 without that key."""
    targets: dict[str, dict[str, Summary]]
    """For regression, each target's values in each part that has any."""
    agreement: list[Agreement]
    shortcuts: list[Shortcut]
    """Every property and column that was tried in place of a model, whatever it scored."""


def describe(corpus: Corpus, split: Split) -> Description:
    """Count a surveyed corpus's examples, and estimate the distribution of their lengths."""
    examples = corpus.examples
    part_of_row = pd.Series("", examples.index, name="part")
    for part in PARTS:
        part_of_row.iloc[getattr(split, part)] = part

    counts: dict[str, dict[str, dict[str, int]]] = {}
    targets = {}
    if corpus.kind == "regression":
        lengths = examples[["seconds"]].assign(label="all")
        targets = {name: _by_part(corpus.targets[name], part_of_row) for name in corpus.classes}
    else:
        rows = memberships(corpus).to_frame().join(examples[["group", "seconds"]]).join(part_of_row)
        lengths = rows[["label", "seconds"]]
        counts = {label: {part: {} for part in PARTS} for label in corpus.classes}
        for (label, part, speaker), count in (
            rows.value_counts(["label", "part", "group"]).sort_index().items()
        ):
            counts[label][part][speaker] = count
    grid, densities = _length_densities(lengths.dropna())
    return Description(
        examples=len(corpus),
        unit=corpus.unit,
        speakers=0 if corpus.unit == "example" else _distinct(examples["group"]),
        seconds=round(float(examples["seconds"].sum()), 3),
        classes={
            label: sum(sum(by_speaker.values()) for by_speaker in by_part.values())
            for label, by_part in counts.items()
        },
        splits={part: len(getattr(split, part)) for part in PARTS},
        counts=counts,
        length_grid=grid,
        length_densities=densities,
        kind=corpus.kind,
        unlabelled=len(split.test) - len(split.labelled_test),
        decisions=_distinct(examples["decision"]),
        targets=targets,
        agreement=agreement(corpus),
        shortcuts=try_shortcuts(corpus, split.grouping.take(split.train_and_dev)),
    )


def summarise(values: pd.Series) -> Summary:
    """A target's values in a few numbers. There must be at least one."""
    known = values.dropna().astype(float)
    # The values were float32, whose further digits mean nothing.
    figures = (known.mean(), known.std(ddof=0), known.min(), known.max())
    return Summary(len(known), *(float(f"{figure:.6g}") for figure in figures))


def _by_part(values: pd.Series, part_of_row: pd.Series) -> dict[str, Summary]:
    of_parts = {part: values[part_of_row == part] for part in PARTS}
    return {part: summarise(of_part) for part, of_part in of_parts.items() if of_part.count()}


def _distinct(names: pd.Series) -> int:
    return names[names != ""].nunique()


def _length_densities(lengths: pd.DataFrame) -> tuple[list[float], dict[str, list[float]]]:
    """Gaussian kernel estimates with Scott's bandwidth.

    SciPy's `gaussian_kde` fails on clips of one length, and is slow for large corpora. Here the
    bandwidth has a floor, and the lengths are binned first.
    """
    if lengths.empty:
        return [], {}
    # One stray hour-long clip must not squeeze all the others into the first point.
    longest = 1.2 * lengths["seconds"].quantile(0.99)
    grid, step = np.linspace(0, longest, _GRID_POINTS, retstep=True)
    bin_width = step / _BINS_PER_POINT
    densities = {}
    for label, seconds in lengths.groupby("label")["seconds"]:
        spread = np.nan_to_num(seconds.std())
        bandwidth = max(spread * len(seconds) ** -0.2, step / 2)
        bins, counts = np.unique(np.round(seconds / bin_width), return_counts=True)
        distances = (grid[:, None] - bins * bin_width) / bandwidth
        kernels = np.exp(-(distances**2) / 2) / (bandwidth * np.sqrt(2 * np.pi))
        densities[label] = (kernels @ counts / len(seconds)).round(6).tolist()
    return grid.round(6).tolist(), densities
