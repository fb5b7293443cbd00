"""Finding an extractor or a model family by name, and noticing when a user edits their own."""

import ast
import hashlib
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType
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


@cache
def code_digest(plugin: type) -> str:
    """A digest of the code behind a user's class; empty for one of Eartune's.

    It covers the class's module and the user's modules that this imports, directly or not, but no
    other installed package. It is the same in any folder and with any line endings. A process
    keeps its first answer, as it keeps running the code that it first imported.
    """
    package = _package_of(plugin.__module__)
    if package == "eartune":
        return ""
    sources: dict[str, str] = {}
    _collect_sources(plugin.__module__, package, sources)
    parts: list[object] = [plugin.__qualname__, sorted(sources.items())]
    if plugin.__module__ not in sources:
        # A class from a notebook has no file, so its compiled methods must do.
        methods = filter(inspect.isfunction, vars(plugin).values())
        parts += [_instructions(method.__code__) for method in methods]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def _collect_sources(module: str, package: str, sources: dict[str, str]) -> None:
    """Add the text of `module` and of what it imports, as far as they are the user's."""
    if module in sources or _package_of(module) in ("eartune", *sys.stdlib_module_names):
        return
    spec = _find_without_importing(module)
    if spec is None or spec.origin is None:
        return
    path = Path(spec.origin)
    if path.suffix != ".py" or not path.is_file():
        return
    if _is_installed(path) and _package_of(module) != package:
        return
    sources[module] = importlib.util.decode_source(path.read_bytes())
    for imported in _imports(sources[module], spec.parent or ""):
        _collect_sources(imported, package, sources)


def _imports(source: str, parent: str) -> Iterator[str]:
    """Every name that may be a module which this source imports, inside its functions too."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return  # Python reports this itself if the module is ever imported.
    for node in nodes:
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            try:
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), parent)
            except ImportError:
                continue  # A relative import outside a package can only be a guarded attempt.
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            # Importing a module also runs the packages above it.
            while name:
                yield name
                name = name.rpartition(".")[0]


def _find_without_importing(module: str) -> ModuleSpec | None:
    parent, _, child = module.rpartition(".")
    if not parent:
        try:
            return importlib.util.find_spec(module)
        except ValueError:
            return None  # A script or a notebook has no spec.
    package = _find_without_importing(parent)
    if package is None or not package.submodule_search_locations:
        return None
    found = PathFinder.find_spec(child, list(package.submodule_search_locations))
    if found is None:
        return None
    if found.origin is None:
        # A folder without `__init__.py` is a package too.
        folders = (Path(folder, child) for folder in package.submodule_search_locations)
        found.submodule_search_locations = [str(folder) for folder in folders]
        return found
    return importlib.util.spec_from_file_location(module, found.origin)


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _instructions(code: CodeType) -> list[object]:
    constants = [
        _instructions(constant) if isinstance(constant, CodeType) else constant
        for constant in code.co_consts
    ]
    return [code.co_code, code.co_names, constants]
