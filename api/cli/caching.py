"""The command on the feature cache."""

from typing import Annotated

import typer

import eartune
from eartune.cli.console import JsonOption, finish, table


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete what is listed.")] = False,
    features: Annotated[str | None, typer.Option(help="Only this feature set.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show or clear the feature cache."""
    from eartune.features.cache import cache_folder

    sets = (eartune.clear_cache if clear else eartune.cached_sets)(features)
    size = sum(own.bytes for own in sets)
    finish(
        {"path": cache_folder(), "bytes": size, "sets": [own._asdict() for own in sets]},
        as_json,
        table(["features", "clips", "MB"], [(*own[:2], f"{own.bytes / 1e6:.1f}") for own in sets]),
        f"{'Deleted ' if clear else ''}{size / 1e6:.1f} MB in {cache_folder()}",
    )
