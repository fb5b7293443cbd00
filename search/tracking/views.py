"""Saved views in MLflow's UI: one for each study, and one for all the studies of a task.

Left to itself, the UI folds the trials under their parent and shows no score or parameter. It
keeps a view as JSON in a tag of the experiment; the browser tests check that format.
"""

import json
import math
import random
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from eartune.features.parameters import Domain, Range
from eartune.search.study.plan import Plan
from eartune.search.study.space import Space
from eartune.search.tracking.runs import PARENT_TAG, Tracker

if TYPE_CHECKING:
    from mlflow import MlflowClient

Params = Mapping[str, Any]
Chart = dict[str, Any]

VIEW_TAG = "mlflow.sharedViewState."
# ui.js.jinja knows views by these keys too.
STUDY_VIEW = "study-"
TASK_VIEW = "all-studies"
# This many random recipes show which parameters vary, and which occur together.
DRAWS = 200
MOST_COLUMNS = 30
# In a window of 1280 pixels, this much is left for the parameters.
PARAMETERS_PIXELS = 600
LETTER_PIXELS = 7
PADDING_PIXELS = 12
WIDEST_PIXELS = 200
# ui.js.jinja shortens a number to the length of 0.00103 or 2.87e-5.
FLOAT_LETTERS = 7


def save_view(plan: Plan, space: Space, tracker: Tracker) -> str:
    """Save the study's view and its task's. Returns the study's description, in Markdown."""
    key = f"{STUDY_VIEW}{tracker.run_id}"
    _save(tracker, key, plan.study.name, _study_state(plan, space, tracker.run_id))
    _save(tracker, TASK_VIEW, "All studies", _task_state(plan))
    return (
        "A study, with a child run for each trial. "
        f"[Compare its trials]({_address(tracker.experiment_id, key)}), or see "
        f"[the trials of all studies]({_address(tracker.experiment_id, TASK_VIEW)}). "
        "Its settings are under Artifacts, as is its report once `eartune report` has run."
    )


def landing_page(client: "MlflowClient") -> str:
    """What to add to the UI's address to open the last study started, deleted ones aside."""
    views = [
        (json.loads(view)["createdAt"], experiment.experiment_id, tag.removeprefix(VIEW_TAG))
        for experiment in client.search_experiments()
        for tag, view in experiment.tags.items()
        if tag.startswith(VIEW_TAG + STUDY_VIEW)
    ]
    for _, experiment_id, key in sorted(views, reverse=True):
        run_id = key.removeprefix(STUDY_VIEW)
        if client.search_runs([experiment_id], f"attributes.run_id = '{run_id}'"):
            return _address(experiment_id, key)
    return ""


def _save(tracker: Tracker, key: str, name: str, state: Mapping[str, Any]) -> None:
    view = {"name": name, "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    tracker.client.set_experiment_tag(tracker.experiment_id, VIEW_TAG + key, json.dumps(view))


def _address(experiment_id: str, key: str) -> str:
    return f"#/experiments/{experiment_id}/runs?viewStateShareKey={key}"


def _task_state(plan: Plan) -> dict[str, Any]:
    # The trials of an experiment's cells are scored on other examples, so they are left out.
    condition = "tags.trial IS NOT NULL and tags.cell IS NULL"
    columns = [
        "tags.`study`",
        "params.`model`",
        "params.`features`",
        "tags.`corpus`",
        "tags.`data`",
    ]
    return _table(condition, plan, dict.fromkeys(columns, 120))


def _study_state(plan: Plan, space: Space, run_id: str) -> dict[str, Any]:
    score = f"dev_{plan.study.metric}"
    recipes = _random_recipes(space)
    searched = _varying(recipes)
    sections = {"Parameters": _parallel_coordinates(recipes, searched, score)}
    if any("epochs" in recipe for recipe in recipes):
        group = "epoch" if plan.fold_count == 1 else "fold_1"
        line = {"type": "LINE", "xAxisKey": "step", "lineSmoothness": 0}
        curves = [f"{group}/{score}", f"{group}/loss"]
        sections["Learning curves"] = [line | {"metricKey": curve} for curve in curves]
    condition = f"tags.`{PARENT_TAG}` = '{run_id}'"
    widths = {f"metrics.`{name}`": 80 for name in plan.study.limits.given}
    widths |= _parameter_widths(recipes, searched)
    return _table(condition, plan, widths) | _charts(sections)


def _table(condition: str, plan: Plan, widths: Mapping[str, int]) -> dict[str, Any]:
    """The runs that meet a condition, best first. `widths` has the columns after the score."""
    metric = plan.study.metric
    score_column = f"metrics.`dev_{metric}`"
    chosen = {score_column: 85, "tags.`registered`": 75, **widths, "tags.`state`": 80}
    # MLflow always shows these. The column of the date is narrowed to its icon for the status.
    every_width = {"attributes.`Run Name`": 150, "runDateAndNestInfo": 42, **chosen, "duration": 80}
    return {
        "searchFilter": condition,
        "orderByKey": score_column,
        "orderByAsc": not plan.task.metrics[metric].higher_is_better,
        "selectedColumns": list(chosen),
        # MLflow applies a width only to a column whose place is given too.
        "columnOrder": list(every_width),
        "columnWidths": every_width,
    }


def _parameter_widths(recipes: Sequence[Params], searched: Sequence[str]) -> dict[str, int]:
    """Wide enough for the values. The names take two lines if one line would not fit the page."""

    def pixels(name: str, header_lines: int) -> int:
        values = [recipe[name] for recipe in recipes if name in recipe]
        lengths = [
            FLOAT_LETTERS if isinstance(value, float) else len(str(value)) for value in values
        ]
        letters = max(*lengths, math.ceil(len(name) / header_lines))
        return min(letters * LETTER_PIXELS + PADDING_PIXELS, WIDEST_PIXELS)

    fits = sum(pixels(name, header_lines=1) for name in searched) <= PARAMETERS_PIXELS
    return {f"params.`{name}`": pixels(name, 1 if fits else 2) for name in searched}


def _charts(sections: Mapping[str, Sequence[Chart]]) -> dict[str, Any]:
    layout = {"display": True, "cardHeight": 330}
    columns = {"Parameters": 1, "Learning curves": 2}
    return {
        "isAccordionReordered": True,
        "compareRunSections": [
            layout | {"uuid": name, "name": name, "columns": columns[name]}
            for name, charts in sections.items()
            if charts
        ],
        "compareRunCharts": [
            chart | {"uuid": f"{name} {place}", "metricSectionId": name, "runsCountToCompare": 10}
            for name, charts in sections.items()
            for place, chart in enumerate(charts)
        ],
    }


def _parallel_coordinates(
    recipes: Sequence[Params], searched: Sequence[str], score: str
) -> list[Chart]:
    """A chart of all the trials, one of those with mixup, and one for each family.

    A chart leaves out any trial that lacks one of its parameters, so one cannot show them all.
    """
    groups = [recipes, [recipe for recipe in recipes if "mixup_alpha" in recipe]]
    for family in dict.fromkeys(recipe["model"] for recipe in recipes):
        groups.append([recipe for recipe in recipes if recipe["model"] == family])
    axes = [
        tuple(name for name in searched if all(name in recipe for recipe in group))
        for group in groups
        if group
    ]
    chart = {"type": "PARALLEL", "selectedMetrics": [score], "showAllRuns": True}
    return [chart | {"selectedParams": names} for names in dict.fromkeys(axes) if names]


def _random_recipes(space: Space) -> list[Params]:
    chance = random.Random(0)

    def draw(name: str, domain: Domain) -> Any:
        return chance.choice((domain.low, domain.high) if isinstance(domain, Range) else domain)

    return [space.recipe(draw).flat() for _ in range(DRAWS)]


def _varying(recipes: Sequence[Params]) -> list[str]:
    """The parameters that take more than one value."""
    values: dict[str, set[Any]] = {}
    for recipe in recipes:
        for name, value in recipe.items():
            values.setdefault(name, set()).add(value)
    return [name for name in values if len(values[name]) > 1][:MOST_COLUMNS]
