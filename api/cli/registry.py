"""The commands on registered models."""

from pathlib import Path
from typing import Annotated, Any

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, LightOption, ModelArgument, finish, table

COLUMNS = [
    *("name", "version", "aliases", "dev", "test", "tested"),
    *("metric", "model", "features", "study", "trial", "note"),
]
SHOWN_IF_FILLED = {"test", "tested", "note"}
REFIT_NOTE = "A refit version was trained again on train and dev, and keeps its earlier dev score."


def models(
    name: Annotated[str | None, typer.Argument(help="Only this CORPUS.TASK.")] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the registered models and their versions."""
    from eartune.search.registry.model_version import advice_on_general

    versions = [version.to_dict() for version in eartune.list_models(name, home=home)]
    if not versions:
        finish({"models": []}, as_json, "No model is registered.")
        return
    rows = [_row(version) for version in versions]
    unfilled = {name for name in SHOWN_IF_FILLED if all(row[name] is None for row in rows)}
    headers = [name for name in COLUMNS if name not in unfilled]
    listing = table(headers, [[row[header] for header in headers] for row in rows])
    notes = [version["damage"] for version in versions if version["damage"]]
    if any(version["refit"] for version in versions):
        notes.append(REFIT_NOTE)
    general = dict.fromkeys(version["name"] for version in versions if version["general"])
    notes += map(advice_on_general, general)
    finish({"models": versions}, as_json, listing, *notes)


def _row(version: dict[str, Any]) -> dict[str, Any]:
    notes = []
    if version["decide_by"]:
        notes.append(f"by {version['decide_by']}")
    if version["refit"]:
        notes.append("refit")
    if version["speaker_dependent"]:
        notes.append("speaker-dependent")
    if version["damage"]:
        notes.append("damaged")
    return version | {
        "aliases": " ".join(version["aliases"]),
        "tested": len(version["test_uses"]) or None,
        "note": ", ".join(notes) or None,
    }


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
    light: LightOption = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a registered model to a folder that works anywhere."""
    path = eartune.pull(model, folder, light=light, home=home)
    finish({"path": path}, as_json, f"Pulled {model} to {path}")
