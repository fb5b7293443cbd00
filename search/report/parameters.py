"""The report's section on the searched parameters: their importance, and the score against each."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import optuna
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from optuna.trial import FrozenTrial, TrialState

from eartune.search.engine.trial_store import Trial, ranked
from eartune.search.report import figures
from eartune.search.report.figures import BLUE, COLUMN, INK, RED, shortened
from eartune.search.report.importance import LEAST_TRIALS, importances
from eartune.search.report.page import Block, Plot

MOST_PARAMETERS = 24
PANELS_IN_A_FIGURE = 6
PANELS_IN_A_ROW = 2
MOST_UPRIGHT_LETTERS = 16


def parameter_blocks(study: optuna.Study, trials: Sequence[Trial], metric: str) -> list[Block]:
    """The section's figures. `metric` is the title of the study's metric."""
    drawn = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED])
    # A parameter that only one trial had would be a lone dot.
    uses = Counter(name for trial in drawn for name in trial.params)
    names = [name for name, count in uses.items() if count > 1]
    if not names:
        return []
    blocks: list[Block] = []
    if len(names) > 1:
        shares = importances(study, trials)
        names.sort(key=lambda name: -shares.get(name, 0))
        blocks.append(_importance(shares))

    order = ranked(list(trials))
    scores = {trial.number: trial.dev for trial in order}
    best = order[0].number if order else None
    caption = "The score against each searched parameter. The star is the best trial."
    if len(order) < len(drawn):
        caption += " Red ticks are pruned trials."
    names = names[:MOST_PARAMETERS]
    groups = np.array_split(np.array(names, object), math.ceil(len(names) / PANELS_IN_A_FIGURE))
    for number, group in enumerate(groups, 1):
        figure, panels = figures.new_panels(
            len(group), columns=PANELS_IN_A_ROW, width=COLUMN, height=1.7, sharey=True
        )
        for axes, name in zip(panels, group, strict=True):
            _against(axes, name, [trial for trial in drawn if name in trial.params], scores, best)
        for axes in panels[::PANELS_IN_A_ROW]:
            axes.set_ylabel(f"Dev {metric}")
        blocks.append(
            Plot("parameters" if number == 1 else f"parameters-{number}", figure, caption)
        )
    return blocks


def _importance(shares: Mapping[str, float]) -> Block:
    if not shares:
        return f"Importance needs {LEAST_TRIALS} complete or pruned trials that differ in score."
    caption = (
        "How far each parameter sets the better half of the trials apart from all of them"
        " (PED-ANOVA). Pruned trials count as the worst. With few trials, take it as a hint."
    )
    return Plot("importance", _bars(dict(list(shares.items())[:MOST_PARAMETERS])), caption)


def _bars(shares: Mapping[str, float]) -> Figure:
    figure, axes = figures.new_figure(height=0.6 + 0.2 * len(shares))
    bars = axes.barh(range(len(shares)), list(shares.values()), 0.7, color=BLUE)
    axes.bar_label(bars, fmt="{:.2f}", padding=3, size=figures.FONT_SIZE, color=INK)
    axes.set_yticks(range(len(shares)), map(shortened, shares))
    axes.set(xlabel="Share of importance", xmargin=0.2)
    axes.invert_yaxis()
    axes.grid(False)
    return figure


def _against(
    axes: Axes,
    name: str,
    trials: Sequence[FrozenTrial],
    scores: Mapping[int, float | None],
    best: int | None,
) -> None:
    domains = [trial.distributions[name] for trial in trials]
    values = [trial.params[name] for trial in trials]
    categorical = optuna.distributions.CategoricalDistribution
    if all(isinstance(domain, categorical) for domain in domains):
        choices = [choice for domain in domains for choice in getattr(domain, "choices", ())]
        places = _choice_axis(axes, list(dict.fromkeys(choices)), values)
    else:
        places = np.array(values, float)
        if getattr(domains[0], "log", False):
            axes.set_xscale("log")
            # Numbers as long as 0.0001 would run into each other.
            axes.tick_params("x", labelrotation=45)
    heights = np.array([scores.get(trial.number) for trial in trials], float)
    axes.scatter(places, heights, color=BLUE, **figures.dot_style(len(trials)))
    figures.rug(axes, list(places[np.isnan(heights)]), marker="|", color=RED)
    is_best = np.array([trial.number == best for trial in trials])
    axes.scatter(places[is_best], heights[is_best], 70, RED, marker="*", linewidths=0)
    axes.set(xlabel=shortened(name, 22), ymargin=0.12)


def _choice_axis(axes: Axes, choices: list[object], values: Sequence[object]) -> np.ndarray:
    """Label the axis with the choices, and return the place of each value on it."""
    labels = [shortened(str(choice), 14) for choice in choices]
    if sum(map(len, labels)) > MOST_UPRIGHT_LETTERS:
        axes.set_xticks(range(len(labels)), labels, rotation=30, ha="right")
    else:
        axes.set_xticks(range(len(labels)), labels)
    axes.set_xlim(-0.5, len(labels) - 0.5)
    # The dots are spread sideways, so that equal scores do not hide each other.
    jitter = np.random.default_rng(0).uniform(-0.18, 0.18, len(values))
    return jitter + [choices.index(value) for value in values]
