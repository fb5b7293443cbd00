"""How the home's SQLite files are written.

A trial takes nine commits, and with SQLite's usual journal each waits for the disk four times.
So a search switches to the write-ahead log, and back again, which leaves single files at rest.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

import psutil
from sqlalchemy import Connection, Engine, event

from eartune.search.storage.home import Home

# The log needs memory shared by all who open the file, which network folders cannot give.
LOCAL = {"apfs", "btrfs", "ext3", "ext4", "f2fs", "ntfs", "overlay", "tmpfs", "xfs", "zfs"}
FILES = ("mlflow.db", "optuna.db")

_engines = WeakSet[Engine]()


@contextmanager
def writing_ahead(home: Home) -> Iterator[None]:
    mounts = psutil.disk_partitions(all=True)
    above = [mount for mount in mounts if home.path.is_relative_to(mount.mountpoint)]
    disk = max(reversed(above), key=lambda mount: len(mount.mountpoint), default=None)
    _switch(home, "WAL" if disk and disk.fstype.lower() in LOCAL else "DELETE")
    try:
        yield
    finally:
        _switch(home, "DELETE")


def disconnect(home: Home) -> None:
    """MLflow keeps its connections for good, even to a file that has since been replaced."""
    for engine in list(_engines):
        if Path(engine.url.database or "").parent == home.path:
            engine.dispose()


def _switch(home: Home, mode: str) -> None:
    disconnect(home)
    for path in filter(Path.exists, (home.path / name for name in FILES)):
        # Refused while another process has the file open; either mode is safe.
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path, 0.2)) as database:
            database.execute(f"PRAGMA journal_mode = {mode}")


@event.listens_for(Engine, "engine_connect")
def _remember(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        _engines.add(connection.engine)


@event.listens_for(Engine, "connect")
def _spare_the_disk(database: Any, _: Any) -> None:
    """Optuna's file, which says what is done, always waits for the disk."""
    if not isinstance(database, sqlite3.Connection):
        return
    path = Path(database.execute("PRAGMA database_list").fetchone()[2])
    if not (path.parent / "home.json").exists():
        return
    if path.name.startswith(".partial-"):  # it is flushed once, when it is whole
        database.execute("PRAGMA synchronous = OFF")
    elif (
        path.name == "mlflow.db" and ("wal",) in database.execute("PRAGMA journal_mode").fetchall()
    ):
        database.execute("PRAGMA synchronous = NORMAL")
