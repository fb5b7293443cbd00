"""The command that fits a model to a new setting."""

from pathlib import Path
from typing import Annotated

import typer

import eartune
from eartune.cli.console import (
    HomeOption,
    JsonOption,
    LightOption,
    ModelArgument,
    WordsOption,
    finish,
)


def adapt(
    model: ModelArgument,
    audio: Annotated[
        list[Path],
        typer.Argument(
            metavar="AUDIO...", help="Files, folders or manifests of the new setting; no labels."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder for the model.")
    ],
    words: WordsOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Adapt even to examples that all seem alike.")
    ] = False,
    light: LightOption = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a model to a new setting, from recordings without labels."""
    path = eartune.adapt(model, audio, output, words=words, force=force, light=light, home=home)
    finish({"path": path}, as_json, f"Adapted {model} to {path}; name that folder as the model.")
