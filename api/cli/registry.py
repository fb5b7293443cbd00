"""The commands on registered models."""

from pathlib import Path
from typing import Annotated

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, ModelArgument, finish, table


def models(
    name: Annotated[str | None, typer.Argument(help="Only this CORPUS.TASK.")] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the registered models and their versions."""
    versions = [version.to_dict() for version in eartune.list_models(name, home=home)]
    shown = ["name", "version", "aliases", "dev", "metric", "model", "features", "study", "trial"]
    rows = [
        [(own | {"aliases": " ".join(own["aliases"])})[key] for key in shown] for own in versions
    ]
    finish({"models": versions}, as_json, table(shown, rows) if rows else "No model is registered.")


def promote(
    model: ModelArgument,
    alias: Annotated[str, typer.Option(help="The alias to move.")] = "champion",
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a version the champion."""
    version = eartune.promote(model, alias=alias, home=home)
    finish(version.to_dict(), as_json, f"{version.name}@{alias} is now version {version.version}.")


def pull(
    model: ModelArgument,
    folder: Annotated[Path | None, typer.Argument(help="By default NAME-vVERSION.")] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a registered model to a folder that works anywhere."""
    path = eartune.pull(model, folder, home=home)
    finish({"path": path}, as_json, f"Pulled {model} to {path}")
