"""The `import` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import eartune
from eartune.cli.console import JsonOption, finish

SHOWN_CLASSES = 12


def import_(
    source: Annotated[
        Path, typer.Argument(help="A folder of audio, an annotation file, or a folder of them.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")] = Path(
        "manifest.csv"
    ),
    format: Annotated[
        str | None, typer.Option(help="Such as folders, kaldi or textgrid. Default: recognised.")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(help="Columns from file names: '{speaker}_{label}_*.wav'.")
    ] = None,
    tier: Annotated[
        list[str] | None,
        typer.Option(help="A tier or audformat table to read. Repeat it, or use * as a wildcard."),
    ] = None,
    audio: Annotated[Path | None, typer.Option(help="The folder that has the recordings.")] = None,
    label: Annotated[str | None, typer.Option(help="The column to use as the label.")] = None,
    speaker: Annotated[str | None, typer.Option(help="The column to use as the speaker.")] = None,
    keep_unlabelled: Annotated[
        bool, typer.Option("--keep-unlabelled", help="Keep rows that have no label.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the output file.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a manifest from class folders, file names, annotation files or feature tables."""
    from eartune.data_io.errors import some

    imported = eartune.import_corpus(
        source,
        output,
        format=format,
        pattern=pattern,
        tiers=tier or (),
        audio=audio,
        label=label,
        speaker=speaker,
        keep_unlabelled=keep_unlabelled,
        overwrite=force,
    )
    classes = [f"{name[:40]} ({count})" for name, count in imported.classes.items()]
    facts = {
        "rows": imported.rows,
        "classes": some(classes, SHOWN_CLASSES),
        "speakers": len(imported.speakers),
        "features": len(imported.features),
    }
    finish(
        asdict(imported) | {"path": str(imported.path)},
        as_json,
        f"Wrote {imported.path} from {source} ({imported.format}).",
        *(f"  {name:<9} {fact}" for name, fact in facts.items() if fact),
        *(f"Note: {note}" for note in imported.notes),
    )
