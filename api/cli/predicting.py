"""The command that labels new audio."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import eartune
from eartune.cli.console import (
    HomeOption,
    JsonOption,
    ModelArgument,
    WordsOption,
    cell,
    finish,
    table,
)

STANDARD_INPUT = Path("-")
# Laying out a longer table would take seconds, and nobody reads one on a screen.
LONGEST_TABLE = 1000


def predict(
    model: ModelArgument,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Audio files, folders, manifests or calls; - for live standard input."),
    ] = None,
    part: Annotated[
        str | None,
        typer.Option(metavar="test", help="Answer for the test part of the model's own corpus."),
    ] = None,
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
    together: Annotated[
        bool, typer.Option("--together", help="With decide_by: all the clips are one person's.")
    ] = False,
    each_clip: Annotated[
        bool, typer.Option("--each-clip", help="With decide_by: answer for each clip by itself.")
    ] = False,
    words: WordsOption = None,
    rate: Annotated[
        int | None,
        typer.Option(help="Standard input is raw 16-bit audio at this rate, and not WAV."),
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Label or rate audio, with a probability for each class or an interval for each value."""
    files = files or []
    timeline = timeline or window is not None or hop is not None
    given = {
        "other files": len(files) > 1,
        "--output": output,
        "--timeline": timeline,
        "--whole": whole,
        "--together": together,
        "--words": words,
    }
    if rate is not None and STANDARD_INPUT not in files:
        raise eartune.InputError("--rate is only for raw audio on standard input")
    if bool(files) == (part is not None):
        raise eartune.InputError("give either some files, or --part test")
    if STANDARD_INPUT in files:
        _allow_only(["--timeline"], "-", given)
        _predict_live(eartune.load_model(model, home=home), rate, window, hop, as_json)
        return
    if part is not None:
        _allow_only(["--output"], "--part", given)
    elif timeline:
        _allow_only(["other files", "--output", "--timeline"], "a timeline", given)

    loaded = eartune.load_model(model, home=home)
    if part is not None:
        answers = eartune.predict_part(loaded, part, each_clip=each_clip, output=output)
    elif timeline:
        answers = loaded.timeline(files, window=window, hop=hop, output=output)
    else:
        answers = loaded.predict(
            files, words=words, whole=whole, together=together, each_clip=each_clip, output=output
        )

    from eartune.search.deployment.answers import nested_rows, plain_rows

    if output and not as_json:
        finish({}, as_json, f"Wrote {len(answers)} predictions to {output}")
        return
    rows = plain_rows(answers.reset_index())
    if as_json:
        finish({"predictions": nested_rows(loaded.classifier, rows)}, as_json)
    elif len(rows) > LONGEST_TABLE:
        _print_lines(rows)
    elif rows:
        finish({}, as_json, _table(rows))
    else:
        finish({}, as_json, "No speech was found." if timeline else "No overlap was found.")


def _allow_only(allowed: list[str], mode: str, given: Mapping[str, object]) -> None:
    if others := [option for option, value in given.items() if value and option not in allowed]:
        raise eartune.InputError(f"{mode} does not go with {' or '.join(others)}")


def _predict_live(
    model: "eartune.Model", rate: int | None, window: float | None, hop: float | None, as_json: bool
) -> None:
    """Print a line for each answer as soon as it is ready."""
    from eartune.search.deployment.answers import nested_rows
    from eartune.search.deployment.live import answer_pipe

    answers = answer_pipe(model.classifier, sys.stdin.fileno(), rate, window=window, hop=hop)
    if not as_json:
        _print_lines(answers)
        return
    for answer in answers:
        finish(nested_rows(model.classifier, [answer])[0], as_json)


def _print_lines(rows: Iterable[Mapping[str, Any]]) -> None:
    """Print the headers and each row as it comes, with tabs between the cells."""
    for number, row in enumerate(rows):
        if number == 0:
            print(*map(cell, row), sep="\t")
        print(*(cell(_cell(header, value)) for header, value in row.items()), sep="\t", flush=True)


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
