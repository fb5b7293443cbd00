"""The report's figures for a model that predicts numbers."""

import numpy as np

from eartune.models.evaluation.regression import RegressionEvaluation, TargetResult
from eartune.search.report import figures
from eartune.search.report.figures import BLUE, GREY, RED, shortened
from eartune.search.report.page import Block, Plot

MOST_DRAWN = 12
SIDE = 2.6
"""Of a figure, in inches."""


def regression_blocks(result: RegressionEvaluation, part: str, stem: str) -> list[Block]:
    """Predicted against true values, for each target."""
    targets = list(result.targets.items())[:MOST_DRAWN]
    blocks: list[Block] = []
    for number, (name, target) in enumerate(targets, 1):
        suffix = f"-{number}" if len(targets) > 1 else ""
        blocks.append(_predicted_against_true(name, target, part, f"{stem}-predicted{suffix}"))
    return blocks


def _predicted_against_true(name: str, target: TargetResult, part: str, stem: str) -> Plot:
    figure, axes = figures.new_figure(SIDE, SIDE)
    values = np.concatenate([target.truth, target.values])
    margin = 0.04 * (np.ptp(values) or 1)
    limits = values.min() - margin, values.max() + margin
    axes.plot(limits, limits, color=GREY, linewidth=0.8, linestyle="--")
    colours = np.where(target.is_inside, BLUE, RED)
    axes.scatter(target.truth, target.values, c=colours, **figures.dot_style(target.n))
    label = shortened(name, 22)
    axes.set(xlabel=f"True {label}", ylabel=f"Predicted {label}", xlim=limits, ylim=limits)
    axes.set_aspect("equal")
    axes.locator_params(nbins=6)
    caption = (
        f"Predicted against true {shortened(name)}. Of the true values, {target.coverage:.1%} lie "
        "in their prediction's 90% interval; the others are orange."
    )
    if part == "dev":
        caption += " The intervals were fitted on these same errors."
    return Plot(stem, figure, caption)
