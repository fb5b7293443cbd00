"""The `align` command."""

from pathlib import Path
from typing import Annotated

import typer

import eartune
from eartune.cli.console import JsonOption, finish

SHOWN_ROWS = 20


def align(
    transcripts: Annotated[
        Path, typer.Argument(help="Table of dialogue, speaker, text, and optionally start and end.")
    ],
    recordings: Annotated[
        Path, typer.Argument(help="Table of dialogue, speaker, file, channel and offset.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new file.")] = Path("words.csv"),
    model: Annotated[
        Path | None,
        typer.Option(help="Folder with another language's Sphinx acoustic model and dictionary."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find when each word of plain transcripts is said, and write a words.csv."""
    result = eartune.align(transcripts, recordings, output, model=model)
    lines = [f"Wrote {result.words:,} words to {output}."]
    if result.unaligned:
        rows = ", ".join(map(str, list(result.unaligned)[:SHOWN_ROWS]))
        more = " and more (--json lists all)" if len(result.unaligned) > SHOWN_ROWS else ""
        lines.append(
            f"Left out {sum(result.unaligned.values()):,} that did not fit the audio: "
            f"check {transcripts}, rows {rows}{more}."
        )
    payload = {
        "output": str(output),
        "dialogues": result.dialogues,
        "words": result.words,
        "unaligned": [{"row": row, "words": count} for row, count in result.unaligned.items()],
    }
    finish(payload, as_json, *lines)
