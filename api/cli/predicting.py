"""The command that labels new audio."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, ModelArgument, cell, finish, table

STANDARD_INPUT = Path("-")


def predict(
    model: ModelArgument,
    files: Annotated[
        list[Path],
        typer.Argument(help="Audio files, folders, manifests or calls; - for live standard input."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new .csv or .TextGrid file to write.")
    ] = None,
    timeline: Annotated[
        bool, typer.Option("--timeline", help="Label long recordings window by window.")
    ] = False,
    window: Annotated[
        float | None, typer.Option(help="A timeline's window, in seconds; by default 3.")
    ] = None,
    hop: Annotated[
        float | None, typer.Option(help="Seconds between windows' starts; by default the window.")
    ] = None,
    whole: Annotated[
        bool, typer.Option("--whole", help="Give even a long recording one label.")
    ] = False,
    words: Annotated[
        Path | None, typer.Option(help="The calls' word times, for a model of overlaps.")
    ] = None,
    rate: Annotated[
        int | None,
        typer.Option(help="Standard input is raw 16-bit audio at this rate, and not WAV."),
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Label audio, with a probability for each class."""
    if STANDARD_INPUT in files:
        if len(files) > 1 or output or whole or words:
            raise eartune.InputError("- goes with no other file, --output, --whole or --words")
        _predict_live(eartune.load_model(model, home=home), rate, window, hop, as_json)
        return
    if rate is not None:
        raise eartune.InputError("--rate is only for raw audio on standard input")
    timeline = timeline or window is not None or hop is not None
    if timeline and (whole or words):
        raise eartune.InputError("a timeline goes with neither --whole nor --words")
    loaded = eartune.load_model(model, home=home)
    if timeline:
        answers = loaded.timeline(files, window=window, hop=hop, output=output)
    else:
        answers = loaded.predict(files, words=words, whole=whole, output=output)

    from eartune.search.deployment.answers import nested_row, plain_rows

    rows = plain_rows(answers.rename_axis("file").reset_index())
    if as_json:
        finish({"predictions": [nested_row(loaded.classifier, row) for row in rows]}, as_json)
    elif output:
        finish({}, as_json, f"Wrote {len(rows)} predictions to {output}")
    elif rows:
        finish({}, as_json, _table(rows))
    else:
        finish({}, as_json, "No speech was found." if timeline else "No overlap was found.")


def _predict_live(
    model: "eartune.Model", rate: int | None, window: float | None, hop: float | None, as_json: bool
) -> None:
    """Print a line for each answer as soon as it is ready."""
    from eartune.search.deployment.answers import nested_row
    from eartune.search.deployment.live import answer_pipe

    answers = answer_pipe(model.classifier, sys.stdin.fileno(), rate, window=window, hop=hop)
    for number, answer in enumerate(answers):
        if as_json:
            finish(nested_row(model.classifier, answer), as_json)
            continue
        if number == 0:
            print(*map(cell, answer), sep="\t")
        print(
            *(cell(_cell(header, value)) for header, value in answer.items()), sep="\t", flush=True
        )


def _table(rows: list[dict[str, Any]]) -> Any:
    """The rows, without a column of warnings if there are none."""
    headers = list(rows[0])
    if all(row.get("warning") is None for row in rows):
        headers = [header for header in headers if header != "warning"]
    return table(headers, ([_cell(header, row[header]) for header in headers] for row in rows))


def _cell(header: str, value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return f"{value:.2f}" if header in ("start", "end") else f"{value:.3f}"
