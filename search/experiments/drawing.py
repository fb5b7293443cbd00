"""The experiments' figures, drawn from the rows of their tables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from eartune.search.report import figures
from eartune.search.report.figures import BLUE, COLOURS, COLUMN, GREY, PAGE, PALE, RED, shortened

Row = dict[str, Any]

MOST_UPRIGHT = 10
MARKERS = "os^Dv<>"
_BARS: dict[str, Any] = {"markersize": 4, "linewidth": 1.2, "elinewidth": 0.7, "capsize": 1.5}


class Axis(NamedTuple):
    """The score that a figure shows."""

    column: str
    title: str

    def values(self, rows: Sequence[Row], suffix: str = "") -> Any:
        """Each row's score, or one of its limits, with NaN where it is undefined."""
        return np.array([row[self.column + suffix] for row in rows], float)

    def reach(self, rows: Sequence[Row]) -> Any:
        """How far each interval goes below and above its score."""
        scores = self.values(rows)
        below = scores - self.values(rows, "_low")
        above = self.values(rows, "_high") - scores
        return np.maximum([below, above], 0)


def folds(pooled: Sequence[Row], parts: Sequence[Row], axis: Axis) -> Figure:
    """A line for each corpus: its pooled score, and a dot for each fold or repeat."""
    figure, axes = figures.new_figure(height=0.9 + 0.35 * len(pooled))
    for place, row in enumerate(pooled):
        each = axis.values([part for part in parts if part["corpus"] == row["corpus"]])
        axes.scatter(each, [place + 0.2] * len(each), 10, GREY, linewidths=0, clip_on=False)
        reach = axis.reach([row])
        axes.errorbar(axis.values([row]), [place - 0.1], xerr=reach, fmt="o", color=BLUE, **_BARS)
    axes.set_yticks(range(len(pooled)), [shortened(row["corpus"]) for row in pooled])
    axes.set(xlabel=axis.title, ylim=(len(pooled) - 0.5, -0.5))
    axes.grid(False, axis="y")
    axes.grid(axis="x", color=PALE, linewidth=0.6)
    return figure


def chance(permuted_scores: Sequence[float], score: float, axis: Axis) -> Figure:
    """A histogram of the scores with permuted labels, and a line at the true score."""
    figure, axes = figures.new_figure(height=1.8)
    axes.hist(permuted_scores, "sqrt", color=GREY)
    axes.axvline(score, color=RED, linewidth=1.2)
    axes.set(xlabel=axis.title, ylabel="permutations")
    return figure


def matrix(rows: Sequence[Row], axis: Axis, *, frame_seen: bool) -> Figure:
    """Training sets down, with and without mixup together; test corpora across."""
    trains = _distinct(rows, "train")
    tests = _distinct(rows, "test")
    lines = [(train, mixup) for train in trains for mixup in sorted({row["mixup"] for row in rows})]
    places = [(lines.index((row["train"], row["mixup"])), tests.index(row["test"])) for row in rows]
    values = np.full((len(lines), len(tests)), np.nan)
    values[tuple(np.transpose(places))] = axis.values(rows)
    names = [shortened(train, 20) + (" + mixup" if mixup else "") for train, mixup in lines]
    figure = figures.heat_map(
        values,
        names,
        tests,
        row_title="trained on",
        column_title="tested on",
        scale_title=axis.title,
        limits=(np.nanmin(values, initial=0), np.nanmax(values, initial=1)),
    )
    if len(tests) > MOST_UPRIGHT:
        for label in figure.axes[0].get_xticklabels():
            label.set(rotation=90, ha="center", rotation_mode="default")
    for row, (line, column) in zip(rows, places, strict=True):
        if row["seen"] == frame_seen:
            corner = column - 0.46, line - 0.46
            figure.axes[0].add_patch(Rectangle(corner, 0.92, 0.92, fill=False, ec=RED, lw=0.9))
    return figure


def context(rows: Sequence[Row], axis: Axis) -> Figure:
    """One corpus: the score against window length, a line for each scheme."""
    figure, axes = figures.new_figure(4.0, 2.9)
    schemes = _distinct(rows, "scheme")
    for number, scheme in enumerate(schemes):
        curve = [row for row in rows if row["scheme"] == scheme]
        # The lines are nudged apart, so that no interval hides another.
        nudge = 1.035 ** (number - (len(schemes) - 1) / 2)
        axes.errorbar(
            [row["window"] * nudge for row in curve],
            axis.values(curve),
            yerr=axis.reach(curve),
            marker=MARKERS[number % len(MARKERS)],
            label=shortened(scheme, 18),
            **_BARS,
        )
    windows = sorted({row["window"] for row in rows})
    axes.set_xscale("log")
    axes.set_xticks(windows, [f"{window:g}" for window in windows])
    axes.minorticks_off()
    axes.set(xlabel="context window (s)", ylabel=axis.title)
    figures.legend(axes)
    return figure


def elimination(rows: Sequence[Row], best: Sequence[Row], axis: Axis) -> Figure:
    """A panel for each corpus: the curve in its interval, and the set that is kept."""
    width = min(COLUMN * len(best), PAGE)
    figure, panels = figures.new_panels(len(best), width=width, height=2.2)
    for axes, kept in zip(panels, best, strict=True):
        curve = [row for row in rows if row["corpus"] == kept["corpus"]]
        sizes = [row["features"] for row in curve]
        band = axis.values(curve, "_low"), axis.values(curve, "_high")
        axes.fill_between(sizes, *band, color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(sizes, axis.values(curve), color=BLUE, linewidth=1.2)
        axes.plot([kept["features"]], axis.values([kept]), "o", color=RED, markersize=4)
        title = f"{shortened(kept['corpus'], 20)}: {kept['features']} kept"
        axes.set(xscale="log", xlabel="features", ylabel=axis.title, title=title)
    return figure


def ablation(rows: Sequence[Row], shown: Sequence[Axis]) -> Figure:
    """One corpus: a panel for each of the `shown` test scores, by feature set and family."""
    sets = _distinct(rows, "features")
    models = _distinct(rows, "model")
    figure, panels = figures.new_panels(len(shown), height=1.1 + 0.45 * len(sets), sharey=True)
    for axes, axis in zip(panels, shown, strict=True):
        for number, model in enumerate(models):
            results = [row for row in rows if row["model"] == model]
            nudge = 0.5 * (number - (len(models) - 1) / 2) / len(models)
            axes.errorbar(
                axis.values(results),
                [sets.index(row["features"]) + nudge for row in results],
                xerr=axis.reach(results),
                fmt=MARKERS[number % len(MARKERS)],
                color=COLOURS[number % len(COLOURS)],
                label=model,
                **_BARS,
            )
        axes.set(xlabel=f"test {axis.title}", ylim=(len(sets) - 0.5, -0.5))
    panels[0].set_yticks(range(len(sets)), [shortened(name) for name in sets])
    figures.legend(panels[0])
    return figure


def _distinct(rows: Sequence[Row], key: str) -> list[Any]:
    return list(dict.fromkeys(row[key] for row in rows))
