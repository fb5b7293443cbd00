"""The commands that set up, run and look at studies."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

import eartune
from eartune.cli import trial_views, views
from eartune.cli.console import (
    HomeOption,
    JsonOption,
    SchedulerOption,
    StudyArgument,
    WorkersOption,
    finish,
    next_command,
)


def demo(
    kind: Annotated[Literal["addressee", "overlaps"], typer.Argument()] = "addressee",
    folder: Annotated[Path, typer.Option(help="Where the corpus is written.")] = Path(
        "eartune-demo"
    ),
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search, register and evaluate on a small synthetic corpus."""
    study, result, evaluation = eartune.demo(kind, folder=folder, home=home)
    payload = result.to_dict() | {"synthetic": True, "evaluation": evaluation.to_dict()}
    finish(
        payload,
        as_json,
        *trial_views.search_result(result),
        "",
        *views.evaluation(evaluation),
        f"The corpus is synthetic; its study is {study}.",
        f"Next: {next_command(home, 'ui')}",
    )


def extract(
    study: StudyArgument,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fill the feature cache, as `search` would."""
    counts = eartune.extract(study, home=home, workers=workers, scheduler=scheduler)
    text = (
        f"Extracted {counts['extracted']} of {counts['examples']} examples; the rest were cached."
    )
    finish(counts, as_json, text)


def search(
    study: StudyArgument,
    trials: Annotated[int | None, typer.Option(min=1, help="The study's total.")] = None,
    time: Annotated[
        str | None, typer.Option(help="The study's total, in seconds or as in '5 min'.")
    ] = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    timeout: Annotated[
        float | None, typer.Option(min=0, help="Start no trial after this many seconds.")
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run or resume a study, and register its best model."""
    result = eartune.run_study(
        study,
        home=home,
        trials=trials,
        time=time,
        workers=workers,
        scheduler=scheduler,
        timeout=timeout,
    )
    first = result.registered[0]
    model = first.name if first.champion else f"{first.name}/{first.version}"
    steps = [next_command(home, "ui")]
    if result.has_test_part:
        steps.insert(0, next_command(home, "evaluate", model))
    following = f"Next: {', or '.join(steps)}"
    finish(result.to_dict(), as_json, *trial_views.search_result(result), following)


def trials(
    study: Annotated[
        str | None, typer.Argument(help="A study's file or name; by default the newest.")
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a study's trials, best first."""
    found = eartune.list_trials(study, home=home)
    rows = [trial.to_dict() for trial in found]
    finish({"trials": rows}, as_json, trial_views.trials(found, found))


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 5000,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open the MLflow UI on this machine, until Ctrl-C."""
    with eartune.ui(home=home, port=port) as url, suppress(KeyboardInterrupt):
        finish({"url": url}, as_json, f"The MLflow UI is at {url}\nCtrl-C stops it.")
        threading.Event().wait()
