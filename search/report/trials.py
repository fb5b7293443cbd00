"""The report's sections on the search itself: its history, parameters and learning curves."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from optuna.trial import FrozenTrial, TrialState

from eartune.search.engine.trial_store import Trial, ranked
from eartune.search.report import figures
from eartune.search.report.figures import BLUE, COLOURS, GREY, INK, PAGE, RED, shortened
from eartune.search.report.page import Block, Plot, Section, Table

BEST_SHOWN, CURVES_NAMED, CURVES_DRAWN = 10, 3, 40
LEAST_FOR_IMPORTANCE, TOP_SHARE = 8, 0.25
MOST_PANELS = 24
CROWD = 200
"""More dots than this are drawn small, and as pixels, so that the page stays light."""


def search_sections(study: optuna.Study, trials: Sequence[Trial], metric: str) -> list[Section]:
    """`metric` is the name to show."""
    score = f"{'Fair dev' if _families_compete(trials) else 'Dev'} {metric}"
    return [
        Section("Search", _history(trials, metric, score)),
        Section("Parameters", _parameters(study, score)),
        Section("Learning curves", _curves(trials, metric)),
    ]


def _families_compete(trials: Sequence[Trial]) -> bool:
    return len({trial.params["model"] for trial in trials}) > 1


def _dots(count: int) -> dict[str, Any]:
    crowded = count > CROWD
    return {"s": 4 if crowded else 18, "alpha": 0.75, "linewidths": 0, "rasterized": crowded}


def _rug(axes: Axes, places: Sequence[float], **style: Any) -> None:
    """Trials without a score are marked along the bottom edge."""
    style |= {"transform": axes.get_xaxis_transform(), "rasterized": len(places) > CROWD}
    axes.plot(places, [0.04] * len(places), linestyle="", markersize=5, **style)


def _history(trials: Sequence[Trial], metric: str, score: str) -> list[Block]:
    order, fair = ranked(list(trials)), _families_compete(trials)
    scored = sorted(order, key=lambda trial: trial.number)
    figure, axes = figures.new_figure(PAGE, 2.5)
    for model in sorted({trial.params["model"] for trial in scored}):
        own = [(trial.number, trial.value) for trial in scored if trial.params["model"] == model]
        axes.scatter(*zip(*own, strict=True), label=model, **_dots(len(scored)))
    if scored:
        numbers = [*(trial.number for trial in scored), max(trial.number for trial in trials)]
        best = np.maximum.accumulate([trial.value or 0 for trial in [*scored, order[0]]])
        axes.step(numbers, best, where="post", color=INK, linewidth=0.9, label="best so far")
    for state, marker, colour in ("pruned", "|", RED), ("failed", "x", RED):
        if numbers := [trial.number for trial in trials if trial.state == state]:
            _rug(axes, numbers, marker=marker, color=colour, label=state)
    axes.set(xlabel="Trial", ylabel=score, ymargin=0.12)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figures.legend(axes)

    listed = order + [trial for trial in trials if trial.value is None]
    params = pd.DataFrame([trial.params for trial in listed], dtype=object)
    varied = params.loc[:, params.nunique() > 1]
    frame = pd.DataFrame(
        {"trial": trial.number, "state": trial.state}
        | ({f"fair dev {metric}": trial.fair} if fair else {})
        | {f"dev {metric}": trial.dev, "seconds": trial.seconds}
        for trial in listed
    )
    frame = pd.concat([frame, varied], axis="columns")
    caption = "Each trial's score, in the order of the search."
    if fair:
        caption += (
            " Families compete by the fair score, for which each speaker's epoch is chosen on the"
            " other speakers: a network's best epoch would flatter it beside an SVM."
        )
    return [
        Plot("history", figure, caption),
        Table("trials", frame, "The trials, best first, with what varied.", BEST_SHOWN),
    ]


def importances(study: optuna.Study) -> dict[str, float]:
    """Shares that add up to one, largest first; none where too few trials differ in score."""
    complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    if len(complete) < LEAST_FOR_IMPORTANCE or len({trial.value for trial in complete}) < 2:
        return {}
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=TOP_SHARE)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _parameters(study: optuna.Study, score: str) -> list[Block]:
    trials = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED])
    names = list(dict.fromkeys(name for trial in trials for name in trial.params))
    if not names or len(trials) < 2:
        return []
    blocks: list[Block] = []
    if shares := importances(study) if len(names) > 1 else {}:
        names.sort(key=lambda name: -shares.get(name, 0))
        caption = (
            "How far each parameter sets the best quarter of the complete trials apart from all"
            " of them (PED-ANOVA). With a few dozen trials, take it as a hint."
        )
        blocks.append(Plot("importance", _bars(dict(list(shares.items())[:MOST_PANELS])), caption))
    elif len(names) > 1:
        blocks.append(
            f"Importance needs {LEAST_FOR_IMPORTANCE} complete trials whose scores differ."
        )
    names = names[:MOST_PANELS]
    columns = min(len(names), 4 if len(names) in (4, 7, 8) or len(names) > 9 else 3)
    width = min(PAGE, figures.COLUMN * columns)
    figure, panels = figures.new_panels(
        len(names), columns=columns, width=width, height=1.8, sharey=True
    )
    best = max(trials, key=lambda trial: (trial.value or 0, -trial.number))
    for axes, name in zip(panels, names, strict=True):
        _against(axes, name, [trial for trial in trials if name in trial.params], best)
    for axes in panels[::columns]:
        axes.set_ylabel(score)
    caption = "The score against each searched parameter. The star is the best trial"
    caption += "; red ticks are pruned ones." if any(own.value is None for own in trials) else "."
    return [*blocks, Plot("parameters", figure, caption)]


def _bars(shares: dict[str, float]) -> Figure:
    figure, axes = figures.new_figure(4.6, 0.6 + 0.2 * len(shares))
    bars = axes.barh(range(len(shares)), list(shares.values()), 0.7, color=BLUE)
    axes.bar_label(bars, fmt="{:.2f}", padding=3, size=figures.FONT_SIZE, color=INK)
    axes.set_yticks(range(len(shares)), map(shortened, shares))
    axes.set(xlabel="Share of importance", xmargin=0.12)
    axes.invert_yaxis()
    axes.grid(False)
    return figure


def _against(axes: Axes, name: str, trials: Sequence[FrozenTrial], best: FrozenTrial) -> None:
    domain, values = trials[0].distributions[name], [trial.params[name] for trial in trials]
    if isinstance(domain, optuna.distributions.CategoricalDistribution):
        # Spread sideways, so that equal scores do not hide each other.
        jitter = np.random.default_rng(0).uniform(-0.18, 0.18, len(values))
        places = jitter + [domain.choices.index(value) for value in values]
        labels = [shortened(str(choice), 20) for choice in domain.choices]
        slant: dict[str, Any] = (
            {"rotation": 30, "ha": "right"} if sum(map(len, labels)) > 16 else {}
        )
        axes.set_xticks(range(len(labels)), labels, **slant)
        axes.set_xlim(-0.5, len(labels) - 0.5)
    else:
        places = np.array(values, float)
        axes.set_xscale("log" if getattr(domain, "log", False) else "linear")
    scores = np.array([trial.value for trial in trials], float)
    axes.scatter(places, scores, color=BLUE, **_dots(len(trials)))
    _rug(axes, list(places[np.isnan(scores)]), marker="|", color=RED)
    is_best = np.array([trial is best for trial in trials])
    axes.scatter(places[is_best], scores[is_best], 70, RED, marker="*", linewidths=0)
    axes.set(xlabel=shortened(name), ymargin=0.12)


def _curves(trials: Sequence[Trial], metric: str) -> list[Block]:
    listed = ranked(list(trials)) + [trial for trial in trials if trial.value is None]
    # An SVM has one point for each fold.
    networks = [own for own in listed if len(own.curve) > len({at.fold for at in own.curve})]
    if not networks:
        return []
    named, others = networks[:CURVES_NAMED], networks[CURVES_NAMED:]
    others = others[:: len(others) // CURVES_DRAWN + 1]
    styles: list[dict[str, Any]] = [
        {"color": colour, "linewidth": 1.3, "label": f"trial {trial.number}", "zorder": 5 - place}
        for place, (trial, colour) in enumerate(zip(named, COLOURS, strict=False))
    ]
    styles += [
        {"color": GREY, "linewidth": 0.5, "alpha": 0.7, "label": None if place else "others"}
        for place in range(len(others))
    ]
    figure, (scores, losses) = figures.new_panels(2, height=2.5)
    for trial, style in zip(named + others, styles, strict=True):
        points = [point for point in trial.curve if point.fold == 0]
        epochs = range(1, len(points) + 1)
        scores.plot(epochs, [point.score for point in points], **style)
        losses.plot(epochs, np.array([point.loss for point in points], float), **style)
    for axes, title in (scores, f"Dev {metric}"), (losses, "Training loss"):
        axes.set(xlabel="Epoch", ylabel=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figures.legend(scores)
    fold = " on the first fold" if any(own.curve[-1].fold for own in networks) else ""
    caption = f"The best networks{fold}, among {len(named + others)} of {len(networks)}."
    if len(named + others) == len(networks):
        caption = f"Each network's training{fold}, with the best in colour."
    return [Plot("curves", figure, caption)]
