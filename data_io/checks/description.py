"""A corpus in numbers: who says what in which part, and for how long."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eartune.data_io.corpus import PARTS, Corpus
from eartune.data_io.splits.parts import Split

_GRID_POINTS = 48
_BINS_PER_POINT = 16


@dataclass(frozen=True)
class Description:
    """Plain values only, so that `dataclasses.asdict` gives JSON."""

    examples: int
    speakers: int
    """Dialogues, for overlaps; 0 if unknown."""
    seconds: float
    classes: dict[str, int]
    splits: dict[str, int]
    counts: dict[str, dict[str, dict[str, int]]]
    """Examples by class, part and speaker. The speaker is "" if unknown."""
    length_grid: list[float]
    """Evenly spaced lengths in seconds, from 0; empty without audio."""
    length_densities: dict[str, list[float]]
    """Each class's density, per second, at those lengths."""


def describe(corpus: Corpus, split: Split) -> Description:
    examples = corpus.examples
    classes = corpus.classes
    counts: dict[str, dict[str, dict[str, int]]] = {c: {p: {} for p in PARTS} for c in classes}
    for part in PARTS:
        rows = examples[["label", "group"]].iloc[getattr(split, part)]
        for (label, group), count in rows.groupby(["label", "group"]).size().items():
            counts[label][part][group] = count
    grid, densities = _length_densities(examples[["label", "seconds"]].dropna())
    return Description(
        examples=len(corpus),
        speakers=0 if corpus.unit == "example" else examples["group"].nunique(),
        seconds=round(float(examples["seconds"].sum()), 3),
        classes=dict(examples.groupby("label").size().items()),
        splits={part: len(getattr(split, part)) for part in PARTS},
        counts=counts,
        length_grid=grid,
        length_densities=densities,
    )


def _length_densities(lengths: pd.DataFrame) -> tuple[list[float], dict[str, list[float]]]:
    """Gaussian kernel estimates with Scott's bandwidth, binned first so that size costs nothing."""
    if lengths.empty:
        return [], {}
    # One stray hour-long clip must not squeeze all the others into the first point.
    grid, step = np.linspace(0, 1.2 * lengths["seconds"].quantile(0.99), _GRID_POINTS, retstep=True)
    densities = {}
    for label, seconds in lengths.groupby("label")["seconds"]:
        spread = np.nan_to_num(seconds.std())
        bandwidth = max(spread * len(seconds) ** -0.2, step / 2)
        bins, counts = np.unique(np.round(seconds / step * _BINS_PER_POINT), return_counts=True)
        distances = (grid[:, None] - bins * step / _BINS_PER_POINT) / bandwidth
        density = np.exp(-(distances**2) / 2) @ counts / (len(seconds) * bandwidth)
        densities[label] = (density / np.sqrt(2 * np.pi)).round(6).tolist()
    return grid.round(6).tolist(), densities
