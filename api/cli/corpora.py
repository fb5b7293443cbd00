"""The commands that start a study and look its corpora over."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, StudyArgument, finish, next_command
from eartune.cli.corpus_views import described
from eartune.data_io.errors import InputError, some

if TYPE_CHECKING:
    from eartune.search.commands.init import Draft

NAMES_SHOWN = 12


def init(
    source: Annotated[Path, typer.Argument(metavar="MANIFEST", help="A manifest, or a folder.")],
    task: Annotated[str, typer.Option(help="What the labels are, such as emotion.")] = "label",
    corpus: Annotated[str | None, typer.Option(help="The corpus's name.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("study.yaml"),
    embeddings: Annotated[
        bool, typer.Option(help="Use Whisper, if its extra is installed.")
    ] = True,
    pattern: Annotated[
        str | None, typer.Option(help="Columns from file names: '{speaker}_{label}_*'.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="The label's column, or several: arousal,valence.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(help="classification, regression or multilabel. Default: by the labels."),
    ] = None,
    decide_by: Annotated[
        str | None, typer.Option(help="Decide once for each speaker, or for each of a column.")
    ] = None,
    speaker: Annotated[str | None, typer.Option(help="The column to use as the speaker.")] = None,
    file: Annotated[
        str | None, typer.Option(help="File names from columns: 'dia{Dialogue_ID}'.")
    ] = None,
    audio: Annotated[Path | None, typer.Option(help="The folder that has the audio.")] = None,
    ratings: Annotated[
        Path | None, typer.Option(help="A table with a row for each clip and rater.")
    ] = None,
    ratings_where: Annotated[
        list[str] | None, typer.Option(help="Which of the ratings to use: scale=arousal.")
    ] = None,
    feature_columns: Annotated[
        list[str] | None, typer.Option(help="Columns that hold features: 'mfcc_*,f0'.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace what an earlier init wrote.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a study file that is ready to run, and show what was understood."""
    from eartune.data_io.layout import Layout
    from eartune.search.commands.init import draft_study

    layout = Layout(
        pattern=pattern,
        label=_separated(label),
        speaker=speaker,
        file=file,
        audio=audio,
        ratings=ratings,
        ratings_where=_condition(ratings_where or []),
        feature_columns=_separated(feature_columns),
    )
    draft = draft_study(
        source,
        task=task,
        corpus=corpus,
        output=output,
        embeddings=embeddings,
        kind=kind,
        decide_by=decide_by,
        layout=layout,
        overwrite=force,
    )
    next_step = f"Wrote {output}. Next: {next_command(None, 'search', output)}"
    finish(asdict(draft), as_json, *_understood(draft), next_step)


def check(study: StudyArgument, home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Describe the corpora and find what would spoil the results."""
    checked = eartune.check(study, home=home)
    finish(checked.to_dict(), as_json, *described(checked))


def _separated(options: list[str] | None) -> list[str]:
    """The names in an option that may be repeated, and may list several with commas."""
    return [name.strip() for option in options or () for name in option.split(",") if name.strip()]


def _condition(options: list[str]) -> dict[str, list[str]]:
    condition: dict[str, list[str]] = {}
    for option in options:
        column, _, value = option.partition("=")
        if not (column and value):
            raise InputError(f"--ratings-where takes COLUMN=VALUE, not {option}")
        condition.setdefault(column.strip(), []).append(value)
    return condition


def _understood(draft: "Draft") -> Iterator[str]:
    classes = [f"{name[:40]} ({count})" for name, count in draft.classes.items()]
    speakers = "unknown"
    if draft.speakers:
        speakers = f"{len(draft.speakers)}: {some(draft.speakers, NAMES_SHOWN)}"
    yield f"{draft.corpus}: {draft.examples} examples"
    if draft.kind == "regression":
        ranges = [f"{name} ({of.min:g} to {of.max:g})" for name, of in draft.targets.items()]
        yield f"  targets   {len(ranges)}: {some(ranges, NAMES_SHOWN)}"
    else:
        title = "labels" if draft.kind == "multilabel" else "classes"
        yield f"  {title:<9} {len(classes)}: {some(classes, NAMES_SHOWN)}"
    yield f"  speakers  {speakers}"
    yield f"  parts     {_parts(draft)}"
    yield from (f"Note: {note}" for note in draft.notes)


def _parts(draft: "Draft") -> str:
    if not draft.parts:
        unit = "speaker" if draft.speakers else "example"
        return f"none are given, so dev and test will be drawn by {unit}"
    facts = [", ".join(f"{part} ({count})" for part, count in draft.parts.items())]
    if "dev" not in draft.parts:
        facts.append("dev will be drawn from train")
    if "test" not in draft.parts:
        facts.append("there is no test part" if "train" in draft.parts else "test will be drawn")
    return "; ".join(facts)
