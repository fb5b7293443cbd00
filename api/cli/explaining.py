"""The command that says what a model relies on."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, ModelArgument, cell, finish, table

if TYPE_CHECKING:
    from eartune.models.explanation.results import Explanation, Factor

BAR_LENGTH = 20


def explain(
    model: ModelArgument,
    file: Annotated[
        Path | None, typer.Argument(help="One clip, to see which stretch of it matters.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many features the tables show.")] = 10,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what a model relies on, from its dev examples."""
    explanation = eartune.explain(model, file, home=home)
    lines = [
        *_clip(explanation),
        *_reliance(explanation, top),
        *_association(explanation, top),
        *explanation.notes,
    ]
    finish(explanation.to_dict(), as_json, *lines)


def _clip(explanation: "Explanation") -> Iterator[Any]:
    if explanation.answer is None:
        return
    answer = next(iter(explanation.answer.values()))
    yield f"{explanation.model} answers {_answer_text(answer)}."
    yield "What each stretch adds to that answer, as cutting it out shows:"
    largest = max(stretch.importance for stretch in explanation.stretches) or 1
    rows = []
    for stretch in explanation.stretches:
        sign = "+" if stretch.effect > 0 else "-"
        bar = sign * round(BAR_LENGTH * stretch.importance / largest)
        seconds = f"{stretch.start:.2f} to {stretch.end:.2f}"
        rows.append([seconds, stretch.output, f"{stretch.effect:+.2f}", bar])
    yield table(["seconds", "output", "effect", ""], rows)


def _answer_text(answer: Any) -> str:
    if isinstance(answer, dict):
        return ", ".join(f"{name} {_answer_text(value)}" for name, value in answer.items())
    if isinstance(answer, list):
        return ", ".join(answer) or "no label"
    return cell(answer)


def _reliance(explanation: "Explanation", top: int) -> Iterator[Any]:
    groups = [group for group in explanation.groups if group.basis == "reliance"]
    features = [feature for feature in explanation.features if feature.basis == "reliance"]
    if not (groups or explanation.layers):
        return
    subject = "this answer" if explanation.answer else explanation.model
    yield (
        f"What {subject} relies on, from {explanation.n} dev examples in {explanation.folds} "
        "folds. Importance is how far the outputs move when an input is swapped for another "
        "example's, where 1 is the usual difference between two examples."
    )
    for heading, wholes in (("group (size)", groups), ("layer", explanation.layers)):
        if wholes:
            yield _wholes_table(heading, wholes, "importance", explanation)
    if features:
        yield _features_table(features[:top], "importance", explanation.folds)


def _association(explanation: "Explanation", top: int) -> Iterator[Any]:
    if explanation.accounted is None:
        return
    yield (
        f"Plain acoustic measures account for {explanation.accounted:.0%} of the variance of the "
        "model's outputs on unseen dev speakers. These tables show associations: the share that "
        "each group or measure accounts for alone."
    )
    groups = [group for group in explanation.groups if group.basis == "association"]
    features = [feature for feature in explanation.features if feature.basis == "association"]
    yield _wholes_table("group (size)", groups, "share", explanation)
    yield _features_table(features[:top], "share", explanation.folds)


def _wholes_table(
    heading: str, wholes: Sequence["Factor"], measure: str, explanation: "Explanation"
) -> Any:
    headers = [heading, measure, "by fold", "same rank"]
    rows = []
    for whole in wholes:
        name = f"{whole.name} ({whole.size})" if whole.size else whole.name
        rows.append([name, *_size(whole), _agreeing_folds(whole, explanation.folds)])
    if any(whole.score_loss is not None for whole in wholes):
        headers.append(f"loss in {explanation.metric}")
        for row, whole in zip(rows, wholes, strict=True):
            row.append("" if whole.score_loss is None else f"{whole.score_loss:.3f}")
    return table(headers, rows)


def _features_table(features: Sequence["Factor"], measure: str, folds: int) -> Any:
    headers = ["feature", "group", measure, "by fold", "more of it", "same direction"]
    rows = [
        [
            _feature_text(feature),
            feature.group,
            *_size(feature),
            _direction(feature),
            _agreeing_folds(feature, folds),
        ]
        for feature in features
    ]
    if any(feature.typical is not None for feature in features):
        headers += ["here", "typical"]
        for row, feature in zip(rows, features, strict=True):
            row += [_value(feature.value), _value(feature.typical)]
    return table(headers, rows)


def _feature_text(feature: "Factor") -> str:
    text = feature.description or feature.name
    return f"{text}, and {len(feature.relatives)} like it" if feature.relatives else text


def _size(factor: "Factor") -> list[str]:
    return [f"{factor.importance:.3f}", f"{factor.low:.3f} to {factor.high:.3f}"]


def _value(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}"


def _direction(feature: "Factor") -> str:
    effects = {"raises": feature.raises, "lowers": feature.lowers}
    phrases = [f"{verb} {output}" for verb, output in effects.items() if output is not None]
    return ", ".join(phrases) or "no one direction"


def _agreeing_folds(factor: "Factor", folds: int) -> str:
    return "" if factor.stability is None else f"{round(factor.stability * folds)} of {folds}"
