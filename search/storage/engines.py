"""The SQLAlchemy engines that MLflow and Optuna make for Eartune's SQLite files.

Neither library takes an engine or a listener from its caller, but both take a URL. SQLAlchemy
hands the engine to a plugin that the URL names, so no other engine in the process is affected.
"""

import sqlite3
from pathlib import Path
from typing import Any
from weakref import WeakSet

from sqlalchemy import URL, Engine, QueuePool, event, make_url
from sqlalchemy.dialects import plugins
from sqlalchemy.engine import CreateEnginePlugin

from eartune.search.storage.home import MLFLOW_DATABASE

PLUGIN = "eartune"

_engines = WeakSet[Engine]()


def managed(url: str) -> str:
    """The same SQLite URL, marked so that `disconnect` reaches the engines made from it."""
    separator = "&" if make_url(url).query else "?"
    return f"{url}{separator}plugin={PLUGIN}"


def disconnect(folder: Path) -> None:
    """Close the idle connections to the databases in a folder.

    MLflow would keep them for good, even to a file that has since been replaced.
    """
    for engine in list(_engines):
        if Path(engine.url.database or "").parent == folder:
            engine.dispose()


class ManagedEngine(CreateEnginePlugin):
    """The plugin that `managed` names."""

    def __init__(self, url: URL, kwargs: dict[str, Any]) -> None:
        # This is the default for a file. For a database in memory, SQLAlchemy wants to be told.
        kwargs.setdefault("poolclass", QueuePool)

    def update_url(self, url: URL) -> URL:
        return url

    def engine_created(self, engine: Engine) -> None:
        _engines.add(engine)
        # Optuna's file says which trials are done, so its commits always wait for the disk.
        if Path(engine.url.database or "").name == MLFLOW_DATABASE:
            event.listen(engine, "connect", _commit_without_waiting)


def _commit_without_waiting(database: sqlite3.Connection, _: Any) -> None:
    """With a write-ahead log, a power failure can then lose the last commits, but nothing else."""
    if database.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
        database.execute("PRAGMA synchronous = NORMAL")


plugins.register(PLUGIN, __name__, ManagedEngine.__name__)
