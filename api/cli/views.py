"""Evaluations as text and tables for the terminal."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from eartune.cli.console import table

if TYPE_CHECKING:
    from eartune.models.evaluation.results import Evaluation


def interval(bounds: tuple[float, float] | None) -> str:
    return "none for one speaker" if bounds is None else f"{bounds[0]:.3f} to {bounds[1]:.3f}"


def evaluation(result: "Evaluation") -> Iterator[Any]:
    who = "" if result.speakers is None else f" from {_count(result.speakers, result.corpus.unit)}"
    yield f"{_count(result.n, 'example')}{who} of {result.corpus.name}"
    yield (
        f"UAR {result.uar:.3f} (95%: {interval(result.uar_ci)}), "
        f"macro-F1 {result.macro_f1:.3f}, accuracy {result.accuracy:.3f}"
    )
    figures = ([label, *own.values()] for label, own in result.classes.items())
    yield table(["class", "precision", "recall", "F1", "support"], figures)
    counts = ([label, *row] for label, row in zip(result.labels, result.confusion, strict=True))
    yield table(["true \\ predicted", *result.labels], counts)
    yield from result.notes


def evaluations(heading: str, results: Mapping[str, "Evaluation"]) -> Any:
    rows = (
        [name, own.n, own.uar, own.uar_ci and interval(own.uar_ci), own.macro_f1, own.accuracy]
        for name, own in results.items()
    )
    return table([heading, "n", "UAR", "95%", "macro-F1", "accuracy"], rows)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
