"""The command on the feature cache."""

from typing import Annotated

import typer

import eartune
from eartune.cli.console import JsonOption, finish, table


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete what is listed.")] = False,
    features: Annotated[
        str | None, typer.Option(help="Only this feature set, or `encoders`.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show or clear the feature cache."""
    from eartune.features.cache import cache_folder

    sets = eartune.clear_cache(features) if clear else eartune.cached_sets(features)
    total_bytes = sum(cached.bytes for cached in sets)
    summary = f"{total_bytes / 1e6:.1f} MB in {cache_folder()}"
    rows = [(cached.feature_set, cached.clips, f"{cached.bytes / 1e6:.1f}") for cached in sets]
    result = {
        "path": cache_folder(),
        "bytes": total_bytes,
        "sets": [cached._asdict() for cached in sets],
    }
    finish(
        result,
        as_json,
        table(["features", "clips", "MB"], rows),
        f"Deleted {summary}" if clear else summary,
    )
