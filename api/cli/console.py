"""What the commands share: common options, and printing results as text or JSON."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
HomeOption = Annotated[
    Path | None,
    typer.Option(help="The folder of runs and models; by default EARTUNE_HOME or ./mlruns."),
]
WorkersOption = Annotated[
    int | None, typer.Option(min=1, help="Worker processes; by default one for each core.")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
]
LightOption = Annotated[
    bool, typer.Option("--light", help="Leave out the encoder and the wheel of Eartune.")
]
WordsOption = Annotated[
    Path | None, typer.Option(help="The calls' word times, for a model of overlaps.")
]
StudyArgument = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
ModelArgument = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="CORPUS.TASK, CORPUS.TASK/3, CORPUS.TASK@alias or a pulled folder."
    ),
]


def printable(text: str) -> str:
    """Without the control characters by which a label or file name could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def finish(payload: Mapping[str, Any], as_json: bool, *renderables: Any) -> None:
    """Print the JSON object, or else the rest; text is never read as markup."""
    if as_json:
        print(json.dumps(payload, default=str, allow_nan=False), flush=True)
        return
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        # A file or a pipe gets whole rows.
        console.width = 1000
    for renderable in renderables:
        is_text = isinstance(renderable, str)
        console.print(printable(renderable) if is_text else renderable, soft_wrap=is_text)


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> Any:
    """A table for `finish` to print."""
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(printable(header)), overflow="fold") for header in headers)
    result = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        result.add_row(*(Text(cell(value)) for value in row))
    return result


def cell(value: Any) -> str:
    """A value as a table shows it: a score to three decimals, other floats to three digits."""
    if isinstance(value, float):
        is_score_sized = value == 0 or 0.01 <= abs(value) < 10
        return f"{value:.3f}" if is_score_sized else f"{value:.3g}"
    return "" if value is None else printable(str(value))


def next_command(home: Path | None, *words: Any) -> str:
    """A command that can be pasted into a shell."""
    command = ["eartune", *words]
    if home:
        command += ["--home", home]
    return shlex.join(map(str, command))
