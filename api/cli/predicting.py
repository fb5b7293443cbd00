"""The command that labels new audio."""

from pathlib import Path
from typing import Annotated

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, ModelArgument, finish, table


def predict(
    model: ModelArgument,
    files: Annotated[list[Path], typer.Argument(help="Audio files, folders or manifests.")],
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Label audio, with a probability for each class."""
    loaded = eartune.load_model(model, home=home)
    rows = list(loaded.predict(files).itertuples(name=None))
    predictions = [
        {"file": file, "label": label, "probabilities": dict(zip(loaded.classes, own, strict=True))}
        for file, label, *own in rows
    ]
    finish({"predictions": predictions}, as_json, table(["file", "label", *loaded.classes], rows))
