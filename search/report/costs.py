"""The report's figures of each trial's score against what its model costs."""

from collections.abc import Sequence

from eartune.search.engine.trial_store import Trial, ranked
from eartune.search.report import figures
from eartune.search.report.figures import RED
from eartune.search.report.page import Block, Plot
from eartune.search.report.trials import draw_scores
from eartune.search.study.limits import Limits

LOG_SCALE_RATIO = 10
"""Costs that differ by more than this factor are drawn on a logarithmic axis."""


def cost_blocks(
    trials: Sequence[Trial], metric: str, limits: Limits, *, has_audio: bool
) -> list[Block]:
    """The score against latency and against size, for the trials whose cost was measured."""
    measured = [trial for trial in ranked(trials) if trial.cost]
    if not measured:
        return []
    per = "a second of audio" if has_audio else "an example"
    return [
        _against(measured, "latency", f"CPU seconds for {per}", metric, limits.latency),
        _against(measured, "megabytes", "Size in megabytes", metric, limits.megabytes),
    ]


def _against(
    best_first: Sequence[Trial], name: str, label: str, metric: str, limit: float | None
) -> Plot:
    costs = {trial.number: getattr(trial.cost, name) for trial in best_first}
    figure, axes = figures.new_figure(height=2.6)
    draw_scores(axes, best_first, costs, "best for the cost")
    places = list(costs.values())
    if limit is not None:
        axes.axvline(limit, color=RED, linewidth=0.9, linestyle="--", label="limit")
        places.append(limit)
    if 0 < min(places) < max(places) / LOG_SCALE_RATIO:
        axes.set_xscale("log")
    else:
        axes.set_xlim(0, 1.08 * max(places) or 1)
        axes.locator_params("x", nbins=4)
    axes.set(xlabel=label, ylabel=f"Dev {metric}", ymargin=0.12)
    figures.legend(axes)
    what = "time to predict" if name == "latency" else "size"
    caption = f"Each trial's score against its model's {what}, features included."
    return Plot(f"cost-{name}", figure, caption)
