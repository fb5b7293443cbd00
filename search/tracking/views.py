"""A saved view in MLflow's UI for each study: its trials best first, with what was searched.

Left to itself, the UI folds the trials under their parent and shows no score or parameter. It
keeps a view as JSON in a tag of the experiment; the browser tests check that format.
"""

import json
import random
import time
from typing import TYPE_CHECKING, Any

from eartune.features.parameters import Domain, Range
from eartune.search.study.plan import Plan
from eartune.search.study.space import Space
from eartune.search.tracking.runs import PARENT_TAG, Tracker

if TYPE_CHECKING:
    from mlflow import MlflowClient

VIEW_TAG, OURS = "mlflow.sharedViewState.", "study-"
DRAWS, MOST_COLUMNS, COLUMN_PIXELS = 200, 30, 125


def save_view(plan: Plan, space: Space, tracker: Tracker) -> str:
    """Returns the study's description, in Markdown, which links to the view."""
    now, key = int(time.time() * 1000), f"{OURS}{tracker.run_id}"
    state = json.dumps(_state(plan, space, tracker.run_id))
    view = {"name": plan.study.name, "createdAt": now, "state": state}
    tracker.client.set_experiment_tag(tracker.experiment_id, VIEW_TAG + key, json.dumps(view))
    return (
        f"A study, with a child run for each trial. [Compare its trials]"
        f"({_address(tracker.experiment_id, key)}). Its settings are under Artifacts, as is its "
        "report once `eartune report` has run."
    )


def landing_page(client: "MlflowClient") -> str:
    """What to add to the UI's address to open the study that was last started, if any."""
    views = [
        (json.loads(view)["createdAt"], _address(own.experiment_id, tag.removeprefix(VIEW_TAG)))
        for own in client.search_experiments()
        for tag, view in own.tags.items()
        if tag.startswith(VIEW_TAG + OURS)
    ]
    return max(views)[1] if views else ""


def _address(experiment_id: str, key: str) -> str:
    return f"#/experiments/{experiment_id}/runs?viewStateShareKey={key}"


def _state(plan: Plan, space: Space, run_id: str) -> dict[str, Any]:
    metric, (searched, shared) = plan.study.metric, _searched(space)
    scores = [f"fair_{metric}"] * (len(space.features) > 1) + [f"dev_{metric}"]
    columns = [f"metrics.`{name}`" for name in scores]
    columns += [*(f"params.`{name}`" for name in searched), "tags.`state`"]
    sections: dict[str, list[dict[str, Any]]] = {}
    if shared:  # parallel coordinates leave out a trial that lacks any of their parameters
        parallel = {"selectedParams": shared, "selectedMetrics": scores[:1], "showAllRuns": True}
        sections["Parameters"] = [{"type": "PARALLEL", **parallel}]
    if any("epochs" in space.domains(model) for model in space.features):
        group = "epoch" if plan.fold_count == 1 else "fold_1"
        line = {"type": "LINE", "xAxisKey": "step", "lineSmoothness": 0}
        curves = (f"{group}/{name}" for name in (f"dev_{metric}", "loss"))
        sections["Learning curves"] = [line | {"metricKey": name} for name in curves]
    return {
        "searchFilter": f"tags.`{PARENT_TAG}` = '{run_id}'",
        "orderByKey": f"metrics.`{scores[0]}`",
        "orderByAsc": False,
        "selectedColumns": columns,
        "columnWidths": dict.fromkeys(columns, COLUMN_PIXELS),
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": name, "name": name, "display": True, "columns": len(own), "cardHeight": 330}
            for name, own in sections.items()
        ],
        "compareRunCharts": [
            chart | {"uuid": f"{name} {place}", "metricSectionId": name, "runsCountToCompare": 10}
            for name, own in sections.items()
            for place, chart in enumerate(own)
        ],
    }


def _searched(space: Space) -> tuple[list[str], list[str]]:
    """The parameters that vary, and those of them that every trial has."""
    chance = random.Random(0)

    def draw(name: str, domain: Domain) -> Any:
        return chance.choice((domain.low, domain.high) if isinstance(domain, Range) else domain)

    recipes = [space.recipe(draw).flat() for _ in range(DRAWS)]
    names = dict.fromkeys(name for recipe in recipes for name in recipe)
    varied = [name for name in names if len({own[name] for own in recipes if name in own}) > 1]
    varied = varied[:MOST_COLUMNS]
    return varied, [name for name in varied if all(name in recipe for recipe in recipes)]
