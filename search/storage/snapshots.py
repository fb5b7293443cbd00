"""Reading a read-only home, through private copies of its databases.

MLflow and Optuna may write to a database as they open it, and a moved home needs its paths
rewritten. Both can be done to a copy.
"""

import atexit
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from eartune.search.storage.home import Home

# Recent commits, or the means to undo a broken one, lie in files beside the database.
SUFFIXES = ("", "-wal", "-journal")


def usable_database(home: Home, name: str) -> Path:
    """The home's database of this name, or a snapshot of it if the home is read-only."""
    path = home.path / name
    if home.is_writable:
        return path
    files = [Path(f"{path}{suffix}") for suffix in SUFFIXES]
    modified = tuple(file.stat().st_mtime_ns for file in files if file.exists())
    return _snapshot(path, modified)


@cache
def _snapshot(path: Path, modified: tuple[int, ...]) -> Path:
    """A temporary copy of a database.

    `modified` is only part of the cache's key, so that a database that has changed is copied anew.
    """
    folder = Path(tempfile.mkdtemp(prefix="eartune-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = folder / path.name
    try:
        with (
            closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=60, uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
    except sqlite3.OperationalError:
        # A search was killed, and the database can be recovered only where it can be written.
        for suffix in SUFFIXES:
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
    return copy
