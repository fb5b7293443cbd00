"""The commands that score models on held-out examples."""

from pathlib import Path
from typing import Annotated

import typer

import eartune
from eartune.cli import views
from eartune.cli.console import HomeOption, JsonOption, ModelArgument, finish

ManifestArgument = Annotated[
    Path | None, typer.Argument(help="By default the test part of the model's own corpus.")
]
RivalArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model, or else a study's file or name.")
]
DependentOption = Annotated[
    bool, typer.Option("--speaker-dependent", help="Accept speakers that the model was trained on.")
]
NewSpeakersOption = Annotated[
    bool, typer.Option("--new-speakers", help="The manifest's speakers only share ids with those.")
]
LabelsOption = Annotated[
    list[str] | None,
    typer.Option(metavar="A=B", help="Read the manifest's label A as the model's class B."),
]
ClassesOption = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Score only these classes, and decide only among them."),
]
ColumnsOption = Annotated[
    list[str] | None,
    typer.Option(metavar="label=HEADER", help="The manifest's headers, if not the study's."),
]


def evaluate(
    model: ModelArgument,
    manifest: ManifestArgument = None,
    by: Annotated[
        list[str] | None, typer.Option(help="Also by speaker, or by a column of the manifest.")
    ] = None,
    labels: LabelsOption = None,
    classes: ClassesOption = None,
    columns: ColumnsOption = None,
    dev: Annotated[
        bool, typer.Option("--dev", help="Give the stored dev predictions, and not the test part.")
    ] = False,
    conditions: Annotated[
        bool,
        typer.Option(
            "--conditions", help="Also padded, on a telephone, in noise, in a room and quieter."
        ),
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new CSV file for every prediction.")
    ] = None,
    speaker_dependent: DependentOption = False,
    new_speakers: NewSpeakersOption = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on speakers that it was neither trained nor tuned on."""
    result = eartune.evaluate(
        model,
        manifest,
        home=home,
        speaker_dependent=speaker_dependent,
        new_speakers=new_speakers,
        labels=labels,
        classes=",".join(classes) if classes else None,
        columns=columns,
        dev=dev,
        conditions=conditions,
        output=output,
    )
    subgroups = {"split": result.test_parts} if result.test_parts else {}
    subgroups |= {column: result.by(column) for column in by or ()}
    payload = result.to_dict()
    payload["by"] = {
        column: {value: subgroup.to_dict() for value, subgroup in by_value.items()}
        for column, by_value in subgroups.items()
    }
    lines = [*views.evaluation(result)]
    lines += [views.evaluations(column, by_value) for column, by_value in subgroups.items()]
    if output:
        payload["output"] = output
        lines.append(f"Wrote {output}.")
    finish(payload, as_json, *lines)


def compare(
    first: RivalArgument,
    second: RivalArgument,
    manifest: ManifestArgument = None,
    dev: Annotated[
        bool | None,
        typer.Option(
            "--dev/--test",
            help="Judge the dev predictions, the default for studies, or the test part.",
            show_default=False,
        ),
    ] = None,
    labels: LabelsOption = None,
    classes: ClassesOption = None,
    columns: ColumnsOption = None,
    speaker_dependent: DependentOption = False,
    new_speakers: NewSpeakersOption = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score two models or studies on the same examples, and judge the difference."""
    result = eartune.compare(
        first,
        second,
        manifest,
        home=home,
        dev=dev,
        speaker_dependent=speaker_dependent,
        new_speakers=new_speakers,
        labels=labels,
        classes=",".join(classes) if classes else None,
        columns=columns,
    )
    finish(result.to_dict(), as_json, *views.comparison(result))
