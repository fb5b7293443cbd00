"""The command that labels new audio."""

from pathlib import Path
from typing import Annotated, Any

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, ModelArgument, finish, table


def predict(
    model: ModelArgument,
    files: Annotated[list[Path], typer.Argument(help="Audio files, folders, manifests or calls.")],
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
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Label audio, with a probability for each class."""
    timeline = timeline or window is not None or hop is not None
    if timeline and (whole or words):
        raise eartune.InputError("a timeline goes with neither --whole nor --words")
    loaded = eartune.load_model(model, home=home)
    if timeline:
        found = loaded.timeline(files, window=window, hop=hop, output=output)
    else:
        found = loaded.predict(files, words=words, whole=whole, output=output)
    headers = ["file", *found.columns]
    rows = list(found.astype(object).where(found.notna(), None).itertuples(name=None))
    own = len(headers) - len(loaded.classes)
    predictions = [
        dict(zip(headers[:own], row, strict=False))
        | {"probabilities": dict(zip(loaded.classes, row[own:], strict=True))}
        for row in rows
    ]
    shown: Any = f"Wrote {len(rows)} predictions to {output}"
    if not (output or as_json):
        cells = (list(map(_cell, headers, row)) for row in rows)
        shown = table(headers, cells) if rows else "No overlap was found."
    finish({"predictions": predictions}, as_json, shown)


def _cell(header: str, value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return f"{value:.2f}" if header in ("start", "end") else f"{value:.3f}"
