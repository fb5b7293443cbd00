"""The report's sections on the course of the search: its history and its learning curves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import optuna
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eartune.search.engine.trial_store import Trial, ranked
from eartune.search.report import figures
from eartune.search.report.figures import COLOURS, GREY, INK, RED, shortened
from eartune.search.report.page import Block, Note, Plot, Section, Table
from eartune.search.report.parameters import parameter_blocks
from eartune.search.report.prose import counted

BEST_SHOWN = 10
CURVES_NAMED = 3
CURVES_DRAWN = 40
UNSCORED_MARKERS = {"pruned": "|", "failed": "x"}


def search_sections(study: optuna.Study, trials: Sequence[Trial], metric: str) -> list[Section]:
    """The sections that need no registered model. `metric` is the title of the study's metric."""
    return [
        Section("Search", _history(trials, metric)),
        Section("Parameters", parameter_blocks(study, trials, metric)),
        Section("Learning curves", _curves(trials, metric)),
    ]


def has_epochs(trial: Trial) -> bool:
    """Whether the trial was scored more than once on a fold, as a network is and an SVM is not."""
    return len(trial.curve) > len({point.fold for point in trial.curve})


def _best_first(trials: Sequence[Trial]) -> list[Trial]:
    return ranked(list(trials)) + [trial for trial in trials if trial.dev is None]


def _history(trials: Sequence[Trial], metric: str) -> list[Block]:
    numbers = {trial.number: float(trial.number) for trial in trials}
    figure, axes = _progress(trials, numbers)
    axes.set(xlabel="Trial", ylabel=f"Dev {metric}")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    blocks: list[Block] = [
        Plot("history", figure, "Each trial's score, in the order of the search.")
    ]

    times = {trial.number: trial.elapsed for trial in trials if trial.elapsed is not None}
    if len(times) == len(trials):
        figure, axes = _progress(trials, times)
        axes.set(xlabel="Seconds since the study began", ylabel=f"Dev {metric}")
        axes.set_xlim(0, 1.04 * max(times.values()))
        blocks.append(Plot("time", figure, "The same scores, by the time when each trial ended."))
    blocks.append(_table(trials, metric))
    for warning, count in Counter(trial.warning for trial in trials if trial.warning).items():
        blocks.append(Note(f"In {counted(count, 'trial')}, {warning.removesuffix('.')}."))
    return blocks


def _progress(trials: Sequence[Trial], places: Mapping[int, float]) -> tuple[Figure, Axes]:
    """Each trial's score at its place on the horizontal axis, under the best score so far."""
    figure, axes = figures.new_figure(height=2.6)
    draw_scores(axes, ranked(list(trials)), places, "best so far")
    for state, marker in UNSCORED_MARKERS.items():
        unscored = [places[trial.number] for trial in trials if trial.state == state]
        if unscored:
            figures.rug(axes, unscored, marker=marker, color=RED, label=state)
    axes.set_ymargin(0.12)
    figures.legend(axes)
    return figure, axes


def draw_scores(
    axes: Axes, best_first: Sequence[Trial], places: Mapping[int, float], line_label: str
) -> None:
    """Each complete trial as a dot at its place, and a line of the best score up to each place."""
    if not best_first:
        return
    for family in sorted({trial.params["model"] for trial in best_first}):
        scored = [trial for trial in best_first if trial.params["model"] == family]
        axes.scatter(
            [places[trial.number] for trial in scored],
            np.array([trial.dev for trial in scored]),
            label=shortened(family, 14),
            **figures.dot_style(len(best_first)),
        )
    ranks = sorted(range(len(best_first)), key=lambda rank: places[best_first[rank].number])
    steps = [places[best_first[rank].number] for rank in ranks]
    best = [best_first[rank].dev for rank in accumulate(ranks, min)]
    axes.step(
        [*steps, max(places.values())],
        np.array([*best, best[-1]]),
        where="post",
        color=INK,
        linewidth=0.9,
        label=line_label,
    )


def _table(trials: Sequence[Trial], metric: str) -> Table:
    listed = _best_first(trials)
    results = pd.DataFrame(
        {
            "trial": trial.number,
            "state": trial.state,
            f"dev {metric}": trial.dev,
            "seconds": trial.seconds,
        }
        for trial in listed
    )
    params = pd.DataFrame([trial.params for trial in listed], dtype=object)
    frame = pd.concat([results, params.loc[:, params.nunique() > 1]], axis="columns")
    return Table("trials", frame, "The trials, best first, with what varied.", BEST_SHOWN)


def _curves(trials: Sequence[Trial], metric: str) -> list[Block]:
    # A closed-form model has several steps too, but they are not epochs and have no loss.
    networks = [
        trial
        for trial in _best_first(trials)
        if has_epochs(trial) and any(point.loss is not None for point in trial.curve)
    ]
    if not networks:
        return []
    named = networks[:CURVES_NAMED]
    others = networks[CURVES_NAMED:]
    others = others[:: len(others) // CURVES_DRAWN + 1]
    styles: list[dict[str, Any]] = [
        {"color": colour, "linewidth": 1.3, "label": f"trial {trial.number}", "zorder": 5 - place}
        for place, (trial, colour) in enumerate(zip(named, COLOURS, strict=False))
    ]
    styles += [
        {"color": GREY, "linewidth": 0.5, "alpha": 0.7, "label": None if place else "others"}
        for place in range(len(others))
    ]
    figure, (scores, losses) = figures.new_panels(
        2, columns=1, width=figures.COLUMN, height=1.8, sharex=True
    )
    for trial, style in zip(named + others, styles, strict=True):
        points = [point for point in trial.curve if point.fold == 0]
        epochs = range(1, len(points) + 1)
        scores.plot(epochs, [point.score for point in points], **style)
        losses.plot(epochs, np.array([point.loss for point in points], float), **style)
    scores.set(ylabel=f"Dev {metric}")
    losses.set(xlabel="Epoch", ylabel="Training loss")
    losses.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    figures.legend(scores)

    fold = " on the first fold" if any(trial.curve[-1].fold for trial in networks) else ""
    if len(named + others) == len(networks):
        caption = f"Each network's training{fold}, with the best in colour."
    else:
        caption = f"The best networks{fold}, among {len(named + others)} of {len(networks)}."
    return [Plot("curves", figure, caption)]
