"""How the home's SQLite files are written.

A trial takes nine commits, and with SQLite's usual journal each waits for the disk four times.
So a search switches to the write-ahead log, and back again, which leaves single files at rest.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import psutil

from eartune.search.storage.engines import disconnect
from eartune.search.storage.home import MLFLOW_DATABASE, OPTUNA_DATABASE, Home
from eartune.search.storage.mlflow_internals import made_by_eartune

# The log needs memory shared by all who open the file, which network folders cannot give.
LOCAL_DISKS = {"apfs", "btrfs", "ext3", "ext4", "f2fs", "ntfs", "overlay", "tmpfs", "xfs", "zfs"}


@contextmanager
def writing_ahead(home: Home) -> Iterator[None]:
    """Make commits to the home's databases quick while the block runs."""
    mlflow_database = home.path / MLFLOW_DATABASE
    if mlflow_database.exists() and not made_by_eartune(mlflow_database):
        yield  # The folder is another program's, which chose its own settings.
        return
    _set_journal(home, "WAL" if _is_on_local_disk(home) else "DELETE")
    try:
        yield
    finally:
        _set_journal(home, "DELETE")


def _is_on_local_disk(home: Home) -> bool:
    mounts = psutil.disk_partitions(all=True)
    containing = [mount for mount in mounts if home.path.is_relative_to(mount.mountpoint)]
    # Of two mounts at one place, the later hides the earlier.
    disk = max(reversed(containing), key=lambda mount: len(mount.mountpoint), default=None)
    return disk is not None and disk.fstype.lower() in LOCAL_DISKS


def _set_journal(home: Home, mode: str) -> None:
    disconnect(home.path)
    for name in (MLFLOW_DATABASE, OPTUNA_DATABASE):
        path = home.path / name
        if not path.exists():
            continue
        # SQLite refuses while another process has the file open. Either mode is safe.
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(path, timeout=0.2)) as database,
        ):
            database.execute(f"PRAGMA journal_mode = {mode}")
