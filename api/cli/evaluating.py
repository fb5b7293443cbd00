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
DependentOption = Annotated[
    bool, typer.Option("--speaker-dependent", help="Accept speakers that the model has heard.")
]
NewSpeakersOption = Annotated[
    bool, typer.Option("--new-speakers", help="The manifest's speakers only share ids with those.")
]


def evaluate(
    model: ModelArgument,
    manifest: ManifestArgument = None,
    by: Annotated[
        list[str] | None, typer.Option(help="Also by speaker, or by a column of the manifest.")
    ] = None,
    speaker_dependent: DependentOption = False,
    new_speakers: NewSpeakersOption = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on speakers that it has never heard."""
    result = eartune.evaluate(
        model, manifest, home=home, speaker_dependent=speaker_dependent, new_speakers=new_speakers
    )
    groups = {column: result.by(column) for column in by or ()}
    payload = result.to_dict() | {
        "by": {
            column: {value: own.to_dict() for value, own in parts.items()}
            for column, parts in groups.items()
        }
    }
    tables = [views.evaluations(column, parts) for column, parts in groups.items()]
    finish(payload, as_json, *views.evaluation(result), *tables)


def compare(
    first: ModelArgument,
    second: ModelArgument,
    manifest: ManifestArgument = None,
    speaker_dependent: DependentOption = False,
    new_speakers: NewSpeakersOption = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score two models on the same examples, and judge the difference."""
    result = eartune.compare(
        first,
        second,
        manifest,
        home=home,
        speaker_dependent=speaker_dependent,
        new_speakers=new_speakers,
    )
    finish(
        result.to_dict(),
        as_json,
        views.evaluations("model", {first: result.first, second: result.second}),
        f"Difference in UAR {result.difference:+.3f} (95%: {views.interval(result.difference_ci)})."
        f" {result.verdict}",
        f"McNemar's p is {result.mcnemar_p:.3g}, if the clips were independent.",
        *result.first.notes,
    )
