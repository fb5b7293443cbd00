"""Evaluations and comparisons as text and tables for the terminal."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from eartune.cli.console import table

if TYPE_CHECKING:
    from eartune.models.evaluation.comparison import Comparison
    from eartune.models.evaluation.results import Evaluation


def interval(bounds: tuple[float, float] | None, why_none: str | None = None) -> str:
    """An interval's limits, or the reason why there are none."""
    if bounds is None:
        return f"none, with {why_none}" if why_none else "none"
    return f"{bounds[0]:.3f} to {bounds[1]:.3f}"


def evaluation(result: "Evaluation") -> Iterator[Any]:
    """One evaluation in full: its scores, their details, any conditions, and the notes."""
    figures = result.to_dict()
    yield result.heading
    limits = interval(result.score_ci, result.why_no_interval)
    yield f"{result.metric_title} {_score(result.score)} (95%: {limits})"
    if "baseline" in figures:
        yield from _regression(result, figures)
    else:
        yield from _classes(result, figures)
    if figures.get("raters"):
        yield _raters(result, figures["raters"])
    if result.conditions:
        yield _conditions(result)
    yield from result.notes


def _classes(result: "Evaluation", figures: Mapping[str, Any]) -> Iterator[Any]:
    rows = (
        [result.title(name), _score(score), interval(figures[f"{name}_ci"])]
        for name, score in result.scores.items()
    )
    yield table(["metric", "score", "95%"], rows)
    if figures.get("eer") is not None:
        yield f"The positive class is {figures['positive']}. The EER is {figures['eer']:.3f}."
    headers = list(next(iter(figures["classes"].values())))
    class_rows = ([label, *cells.values()] for label, cells in figures["classes"].items())
    titles = {"f1": "F1", "auc": "AUC"}
    yield table(["class", *(titles.get(header, header) for header in headers)], class_rows)
    if "confusion" in figures:
        labels = figures["labels"]
        counts = ([label, *row] for label, row in zip(labels, figures["confusion"], strict=True))
        yield table(["true \\ predicted", *labels], counts)


def _regression(result: "Evaluation", figures: Mapping[str, Any]) -> Iterator[Any]:
    targets = figures["targets"]
    blocks = [*targets.items(), ("(mean)", figures)] if len(targets) > 1 else targets.items()
    rows = (
        [
            name,
            result.title(metric),
            _score(block[metric]),
            interval(block[f"{metric}_ci"]),
            _score(block["baseline"][metric]) if metric in block["baseline"] else "",
        ]
        for name, block in blocks
        for metric in result.scores
    )
    yield table(["target", "metric", "score", "95%", "training mean"], rows)
    yield f"{figures['coverage']:.1%} of the true values lie in their prediction's 90% interval."


def _raters(result: "Evaluation", records: Sequence[Mapping[str, Any]]) -> Any:
    rows = (
        [row["target"], result.title(row["metric"]), row["raters"], row["one_rater"], row["model"]]
        for row in records
    )
    return table(["against the other raters", "metric", "raters", "one rater", "model"], rows)


def _conditions(result: "Evaluation") -> Any:
    rows = []
    for row in result.condition_rows():
        score = [_score(row[result.metric]), interval(row[f"{result.metric}_ci"])]
        change = ["", ""]
        if row["change"] is not None:
            change = [f"{row['change']:+.3f}", interval(row["change_ci"])]
        rows.append([row["condition"], *score, *change, row["warned"]])
    return table(["condition", result.metric_title, "95%", "change", "95%", "warned"], rows)


def evaluations(heading: str, results: Mapping[str, "Evaluation"]) -> Any:
    """A table with a row for each of several evaluations by the same metric."""
    rows = []
    for name, result in results.items():
        limits = interval(result.score_ci, result.why_no_interval)
        others = map(_score, result.other_scores.values())
        rows.append([name, result.n, _score(result.score), limits, *others])
    first = next(iter(results.values()))
    return table([heading, "n", first.metric_title, "95%", *first.other_scores], rows)


def comparison(result: "Comparison") -> Iterator[Any]:
    """Two models' scores, their difference, the verdict and the notes."""
    yield result.first.heading
    yield evaluations("model", dict(zip(result.names, result.judged, strict=True)))
    limits = interval(result.difference_ci, result.why_no_interval)
    yield (
        f"Difference in {result.part} {result.metric_title} {result.difference:+.3f} "
        f"(95%: {limits}). {result.verdict}"
    )
    if result.mcnemar_p is not None:
        noun = result.first.noun
        yield f"McNemar's p is {result.mcnemar_p:.3g}, if the {noun}s were independent."
    yield from result.notes


def _score(score: float | None) -> str:
    return "undefined" if score is None or math.isnan(score) else f"{score:.3f}"
