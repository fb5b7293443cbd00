"""Finding an extractor or a model family by name, ours or the user's."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from eartune.data_io.errors import InputError, suggestion


def find_class(name: str, table: Mapping[str, str], base: type, what: str) -> Any:
    """The subclass of `base` that `table` lists under `name`, or that `module:Class` names."""
    if name not in table and ":" not in name:
        raise InputError(f"{name} is no {what}{suggestion(name, table)}")
    try:
        found = pkgutil.resolve_name(table.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"the {what} {name} cannot be imported: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{name} is no subclass of {base.__name__}")
    return found
