"""The experiments' figures, drawn from the rows of their tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from eartune.search.experiments.experiment import Row
from eartune.search.report import figures
from eartune.search.report.figures import BLUE, COLOURS, COLUMN, GREY, PAGE, PALE, RED, shortened

MOST_UPRIGHT = 10
MARKERS = "os^Dv<>"
_BARS: dict[str, Any] = {"markersize": 4, "linewidth": 1.2, "elinewidth": 0.7, "capsize": 1.5}


def folds(pooled: Sequence[Row], by_fold: Sequence[Row]) -> Figure:
    """A line for each corpus."""
    figure, axes = figures.new_figure(height=0.9 + 0.35 * len(pooled))
    for place, row in enumerate(pooled):
        each = [fold["uar"] for fold in by_fold if fold["corpus"] == row["corpus"]]
        axes.scatter(each, [place + 0.2] * len(each), 10, GREY, linewidths=0, clip_on=False)
        axes.errorbar(row["uar"], place - 0.1, xerr=_reach([row]), fmt="o", color=BLUE, **_BARS)
    axes.set_yticks(range(len(pooled)), [shortened(row["corpus"]) for row in pooled])
    axes.set(xlabel="UAR", ylim=(len(pooled) - 0.5, -0.5))
    axes.grid(False, axis="y")
    axes.grid(axis="x", color=PALE, linewidth=0.6)
    return figure


def matrix(rows: Sequence[Row], *, frame_seen: bool) -> Figure:
    """Training sets down, with and without mixup together; test corpora across."""
    trains = _distinct(rows, "train")
    tests = _distinct(rows, "test")
    lines = [(train, mixup) for train in trains for mixup in sorted({row["mixup"] for row in rows})]
    places = [(lines.index((row["train"], row["mixup"])), tests.index(row["test"])) for row in rows]
    values = np.full((len(lines), len(tests)), np.nan)
    values[tuple(np.transpose(places))] = [row["uar"] for row in rows]
    names = [shortened(train, 20) + (" + mixup" if mixup else "") for train, mixup in lines]
    figure = figures.heat_map(
        values,
        names,
        tests,
        row_title="trained on",
        column_title="tested on",
        scale_title="UAR",
    )
    if len(tests) > MOST_UPRIGHT:
        for label in figure.axes[0].get_xticklabels():
            label.set(rotation=90, ha="center", rotation_mode="default")
    for row, (line, column) in zip(rows, places, strict=True):
        if row["seen"] == frame_seen:
            corner = column - 0.46, line - 0.46
            figure.axes[0].add_patch(Rectangle(corner, 0.92, 0.92, fill=False, ec=RED, lw=0.9))
    return figure


def context(rows: Sequence[Row]) -> Figure:
    """One corpus: UAR against window length, a line for each scheme."""
    figure, axes = figures.new_figure(4.0, 2.9)
    schemes = pd.DataFrame(rows).groupby("scheme", sort=False)
    for number, (scheme, curve) in enumerate(schemes):
        # The lines are nudged apart, so that no interval hides another.
        nudge = 1.035 ** (number - (len(schemes) - 1) / 2)
        axes.errorbar(
            curve["window"] * nudge,
            curve["uar"],
            yerr=_reach(curve.to_dict("records")),
            marker=MARKERS[number % len(MARKERS)],
            label=shortened(str(scheme), 18),
            **_BARS,
        )
    windows = sorted({row["window"] for row in rows})
    axes.set_xscale("log")
    axes.set_xticks(windows, [f"{window:g}" for window in windows])
    axes.minorticks_off()
    axes.set(xlabel="context window (s)", ylabel="UAR")
    figures.legend(axes)
    return figure


def elimination(rows: Sequence[Row], best: Sequence[Row]) -> Figure:
    """A panel for each corpus: the curve in its interval, and the set that is kept."""
    width = min(COLUMN * len(best), PAGE)
    figure, panels = figures.new_panels(len(best), width=width, height=2.2)
    for axes, kept in zip(panels, best, strict=True):
        curve = pd.DataFrame([row for row in rows if row["corpus"] == kept["corpus"]])
        band = curve[["uar_low", "uar_high"]].to_numpy(float).T
        axes.fill_between(curve["features"], *band, color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(curve["features"], curve["uar"], color=BLUE, linewidth=1.2)
        axes.plot(kept["features"], kept["uar"], "o", color=RED, markersize=4)
        title = f"{shortened(kept['corpus'], 20)}: {kept['features']} kept"
        axes.set(xscale="log", xlabel="features", ylabel="UAR", title=title)
    return figure


def ablation(rows: Sequence[Row]) -> Figure:
    """One corpus: test macro-F1 and UAR, by feature set and family."""
    sets = _distinct(rows, "features")
    models = _distinct(rows, "model")
    figure, (f1, uar) = figures.new_panels(2, height=1.1 + 0.45 * len(sets), sharey=True)
    for number, model in enumerate(models):
        results = [row for row in rows if row["model"] == model]
        nudge = 0.5 * (number - (len(models) - 1) / 2) / len(models)
        places = [sets.index(row["features"]) + nudge for row in results]
        style: dict[str, Any] = _BARS | {
            "fmt": MARKERS[number % len(MARKERS)],
            "color": COLOURS[number % len(COLOURS)],
        }
        f1.errorbar([row["macro_f1"] for row in results], places, label=model, **style)
        uar.errorbar([row["uar"] for row in results], places, xerr=_reach(results), **style)
    f1.set_yticks(range(len(sets)), [shortened(name) for name in sets])
    f1.set(xlabel="test macro-F1", ylim=(len(sets) - 0.5, -0.5))
    uar.set(xlabel="test UAR")
    figures.legend(f1)
    return figure


def _distinct(rows: Sequence[Row], key: str) -> list[Any]:
    return list(dict.fromkeys(row[key] for row in rows))


def _reach(rows: Sequence[Row]) -> Any:
    """How far each interval goes below and above its UAR."""
    low, uar, high = np.array(
        [[row["uar_low"], row["uar"], row["uar_high"]] for row in rows], float
    ).T
    return np.maximum([uar - low, high - uar], 0)
