"""What an evaluation shows beyond its scores, which depends on the kind of target."""

from dataclasses import replace

from eartune.models.evaluation.results import Evaluation
from eartune.search.experiments.drawing import Row
from eartune.search.report.page import Plot
from eartune.search.report.predictions import kind_blocks


def detail_rows(result: Evaluation) -> dict[str, list[Row]]:
    """A row for each class, label or target, under the name of their table."""
    figures_of_result = result.to_dict()
    if "classes" in figures_of_result:
        classes = figures_of_result["classes"].items()
        return {"classes": [{"class": name} | row for name, row in classes]}
    rows = []
    for name, row in figures_of_result.get("targets", {}).items():
        scores = {metric: row[metric] for metric in result.scores}
        rows.append({"target": name, "n": row["n"]} | scores)
    return {"targets": rows} if len(rows) > 1 else {}


def absent_classes(result: Evaluation) -> Row:
    """The column that names the classes without examples. Regression has no such column."""
    classes = getattr(result, "classes", None)
    if classes is None:
        return {}
    return {"absent_classes": ", ".join(name for name in classes if not classes[name]["support"])}


def detail_plots(result: Evaluation, stem: str) -> list[Plot]:
    """The figures of one corpus's pooled predictions."""
    blocks = kind_blocks(result, "pooled", stem)
    return [
        replace(
            block,
            name=f"{block.name.removeprefix(f'{stem}-')}-{stem}",
            caption=f"{result.corpus.name}: {block.caption}",
        )
        for block in blocks
        if isinstance(block, Plot)
    ]
