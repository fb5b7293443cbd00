"""The commands on registered models."""

from pathlib import Path
from typing import Annotated, Any

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, ModelArgument, finish, table

COLUMNS = ["name", "version", "aliases", "dev", "metric", "model", "features", "study", "trial"]


def models(
    name: Annotated[str | None, typer.Argument(help="Only this CORPUS.TASK.")] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the registered models and their versions."""
    versions = [version.to_dict() for version in eartune.list_models(name, home=home)]
    if not versions:
        finish({"models": []}, as_json, "No model is registered.")
        return
    rows = [_row(version) for version in versions]
    headers = [*COLUMNS, "note"] if any(row["note"] for row in rows) else COLUMNS
    listing = table(headers, [[row[header] for header in headers] for row in rows])
    damage = [version["damage"] for version in versions if version["damage"]]
    finish({"models": versions}, as_json, listing, *damage)


def _row(version: dict[str, Any]) -> dict[str, Any]:
    notes = []
    if version["speaker_dependent"]:
        notes.append("speaker-dependent")
    if version["damage"]:
        notes.append("damaged")
    return version | {"aliases": " ".join(version["aliases"]), "note": ", ".join(notes)}


def promote(
    model: ModelArgument,
    alias: Annotated[str, typer.Option(help="The alias to move.")] = "champion",
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a version the champion, until a person chooses another."""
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
