"""Evaluations and comparisons as text and tables for the terminal."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from eartune.cli.console import table

if TYPE_CHECKING:
    from eartune.models.evaluation.results import Comparison, Evaluation


def interval(bounds: tuple[float, float] | None, why_none: str | None = None) -> str:
    """An interval's limits, or the reason why there are none."""
    if bounds is None:
        return f"none, with {why_none}"
    return f"{bounds[0]:.3f} to {bounds[1]:.3f}"


def evaluation(result: "Evaluation") -> Iterator[Any]:
    """One evaluation in full: its scores, the results by class, the confusions and the notes."""
    examples = _counted(result.n, "example")
    if result.speakers is not None:
        examples += f" from {_counted(result.speakers, result.corpus.unit)}"
    yield f"{examples} of {result.corpus.name}"

    limits = interval(result.score_ci, result.why_no_interval)
    others = ", ".join(f"{title} {score:.3f}" for title, score in result.other_scores.items())
    yield f"{result.metric_title} {result.score:.3f} (95%: {limits}), {others}"

    class_rows = ([label, *figures.values()] for label, figures in result.classes.items())
    yield table(["class", "precision", "recall", "F1", "support"], class_rows)
    counts = ([label, *row] for label, row in zip(result.labels, result.confusion, strict=True))
    yield table(["true \\ predicted", *result.labels], counts)
    yield from result.notes


def evaluations(heading: str, results: Mapping[str, "Evaluation"]) -> Any:
    """A table with a row for each of several evaluations by the same metric."""
    rows = []
    for name, result in results.items():
        limits = interval(result.score_ci, result.why_no_interval)
        rows.append([name, result.n, result.score, limits, *result.other_scores.values()])
    first = next(iter(results.values()))
    return table([heading, "n", first.metric_title, "95%", *first.other_scores], rows)


def comparison(result: "Comparison", first_name: str, second_name: str) -> Iterator[Any]:
    """Two models' scores, their difference, the verdict and the notes."""
    second = replace(result.second, metric=result.metric)
    yield evaluations("model", {first_name: result.first, second_name: second})
    limits = interval(result.difference_ci, result.first.why_no_interval)
    yield (
        f"Difference in {result.metric_title} {result.difference:+.3f} (95%: {limits}). "
        f"{result.verdict}"
    )
    yield f"McNemar's p is {result.mcnemar_p:.3g}, if the clips were independent."
    yield from result.notes


def _counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
