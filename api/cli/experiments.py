"""The command that runs the papers' experiments."""

from pathlib import Path
from typing import Annotated

import typer

import eartune
from eartune.cli.console import (
    HomeOption,
    JsonOption,
    SchedulerOption,
    StudyArgument,
    WorkersOption,
    finish,
    table,
)

KINDS = "cross-validate, cross-corpus, context, select-features or ablation."


def experiment(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=KINDS)],
    study: StudyArgument,
    trials: Annotated[int | None, typer.Option(help="Trials of the search in each cell.")] = None,
    folds: Annotated[
        int | None, typer.Option(help="Outer folds; by default those given, or up to ten.")
    ] = None,
    all_speakers: Annotated[
        bool | None, typer.Option("--all-speakers", help="Score the speakers of every part.")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(help="cross-validate: draws of the folds, for the spread.")
    ] = None,
    permutations: Annotated[
        int | None, typer.Option(help="cross-validate: runs on shuffled labels, for a p-value.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="The one corpus to score.")] = None,
    schemes: Annotated[str | None, typer.Option(help="Only these, with commas between.")] = None,
    mixup: Annotated[
        bool | None, typer.Option(help="cross-corpus: only with mixup, or only without.")
    ] = None,
    windows: Annotated[str | None, typer.Option(help="context: seconds, as 0.5,1,2.")] = None,
    step: Annotated[
        float | None, typer.Option(help="select-features: the share dropped at a time.")
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="select-features: the loss that does not count.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder; by default in the home.")
    ] = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run or resume an experiment, and write its tables, figures and page."""
    result = eartune.run_experiment(
        kind,
        study,
        home=home,
        output=output,
        workers=workers,
        scheduler=scheduler,
        trials=trials,
        folds=folds,
        all_speakers=all_speakers,
        repeats=repeats,
        permutations=permutations,
        target=target,
        schemes=schemes,
        mixup=mixup,
        windows=windows,
        step=step,
        tolerance=tolerance,
    )
    headers, rows = result.summary()
    finish(
        result.to_dict(),
        as_json,
        table(headers, rows),
        *result.notes,
        f"The page, with every table and figure beside it: {result.report}",
    )
