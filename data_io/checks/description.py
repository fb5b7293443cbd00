"""A corpus in numbers: who says what in which part, and for how long."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eartune.data_io.corpus import PARTS, Corpus, Unit
from eartune.data_io.splits.parts import Split

_GRID_POINTS = 48
_BINS_PER_POINT = 16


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
    splits: dict[str, int]
    counts: dict[str, dict[str, dict[str, int]]]
    """Examples by class, part and speaker. The speaker is "" if unknown."""
    length_grid: list[float]
    """Evenly spaced lengths in seconds, from 0. It is empty without audio."""
    length_densities: dict[str, list[float]]
    """Each class's density, per second, at those lengths."""


def describe(corpus: Corpus, split: Split) -> Description:
    """Count a surveyed corpus's examples, and estimate the distribution of their lengths."""
    examples = corpus.examples
    counts: dict[str, dict[str, dict[str, int]]] = {
        label: {part: {} for part in PARTS} for label in corpus.classes
    }
    for part in PARTS:
        rows = examples[["label", "group"]].iloc[getattr(split, part)]
        for (label, speaker), count in rows.groupby(["label", "group"]).size().items():
            counts[label][part][speaker] = count
    grid, densities = _length_densities(examples[["label", "seconds"]].dropna())
    return Description(
        examples=len(corpus),
        unit=corpus.unit,
        speakers=0 if corpus.unit == "example" else examples["group"].nunique(),
        seconds=round(float(examples["seconds"].sum()), 3),
        classes=dict(examples.groupby("label").size().items()),
        splits={part: len(getattr(split, part)) for part in PARTS},
        counts=counts,
        length_grid=grid,
        length_densities=densities,
    )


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
