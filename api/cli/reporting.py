"""The commands that write up a study and repeat its trials."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, WorkersOption, finish, table

if TYPE_CHECKING:
    from eartune.search.commands.rerun import Rerun
    from eartune.search.engine.trial_store import Trial


def report(
    study: Annotated[
        str | None, typer.Argument(help="A study's file or name; by default the newest.")
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(help="Also give results by this column of the manifest.")
    ] = None,
    test: Annotated[bool, typer.Option("--test", help="Also score the test part.")] = False,
    conditions: Annotated[
        bool, typer.Option("--conditions", help="Also score it as `evaluate --conditions` does.")
    ] = False,
    audio: Annotated[bool, typer.Option(help="Embed the audio of the worst errors.")] = True,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="An .html file or a folder; by default in the home."),
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a study's report as one HTML page, with tables and figures for a paper."""
    written = eartune.report(
        study, by=by or (), test=test, conditions=conditions, audio=audio, output=output, home=home
    )
    attached = " and attached it to the study's run" if written.run_id else ""
    finish(
        {"report": written.path, "files": written.files, "run_id": written.run_id},
        as_json,
        f"Wrote {written.path}{attached}",
        f"Its tables, figures, methods and references are in {written.files[0].parent}",
    )


def rerun(
    run: Annotated[str, typer.Argument(help="A trial's MLflow run id, or STUDY/NUMBER.")],
    seeds: Annotated[
        int | None, typer.Option(min=2, help="Also train it with this many new seeds.")
    ] = None,
    workers: WorkersOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a trial again from its record; the status is 1 if its scores differ."""
    result = eartune.rerun(run, seeds=seeds or 0, home=home, workers=workers)
    lines = [_verdict(result)]
    if result.seeds:
        scores = ((seed, "diverged" if dev is None else dev) for seed, dev in result.seeds.items())
        lines.append(table(["seed", f"dev {result.metric}"], scores))
    if result.spread:
        spread = result.spread
        lines.append(
            f"Over new seeds: mean {spread['mean']:.3f}, standard deviation {spread['std']:.3f}, "
            f"range {spread['min']:.3f} to {spread['max']:.3f}."
        )
    finish(result.to_dict(), as_json, *lines)
    if not result.same:
        raise typer.Exit(1)


def _verdict(result: "Rerun") -> str:
    def described(run: "Rerun | Trial") -> str:
        if run.dev is None:
            return f"{run.state} after {len(run.curve)} scores"
        return f"dev {result.metric} {run.dev:.4f}"

    now = described(result)
    then = described(result.trial)
    heading = f"Trial {result.trial.number} of {result.study}: {now}"
    if result.same:
        return f"{heading}, as recorded."
    recorded = "another curve" if now == then else then
    return f"{heading}, but the record has {recorded}. Another processor or library can do that."
