"""What is known of each clip, remembered so that a warm start reads no audio."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from eartune.data_io.corpus import Clip

_VERSION = 2
"""Raise this whenever some file comes to be decoded to other samples, so that no fact is stale."""
_AT_ONCE = 900  # This is under any SQLite's limit on parameters.


class ClipFacts(NamedTuple):
    key: str
    seconds: float
    level: float
    clipped: float
    rate: int


class ClipMemory:
    """A SQLite file that processes share. It only saves time, so its failures stop nothing."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"clips-{_VERSION}.sqlite"

    def recall(self, stamps: Sequence[bytes]) -> dict[bytes, ClipFacts]:
        known: dict[bytes, ClipFacts] = {}
        ordered = sorted(stamps)  # so that each page is read once

        def select(database: sqlite3.Connection) -> None:
            for first in range(0, len(ordered), _AT_ONCE):
                batch = ordered[first : first + _AT_ONCE]
                query = f"SELECT * FROM clips WHERE stamp IN ({','.join('?' * len(batch))})"
                for row in database.execute(query, batch):
                    known[row[0]] = ClipFacts._make(row[1:])

        self._use(select)
        return known

    def remember(self, facts: Mapping[bytes, ClipFacts]) -> None:
        rows = [(stamp, *clip) for stamp, clip in facts.items()]
        self._use(lambda db: db.executemany("REPLACE INTO clips VALUES (?,?,?,?,?,?)", rows))

    def _use(self, work: Callable[[sqlite3.Connection], object]) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS clips (stamp BLOB PRIMARY KEY, key TEXT,"
                    " seconds REAL, level REAL, clipped REAL, rate INTEGER) WITHOUT ROWID"
                )
                work(database)
        except (sqlite3.OperationalError, OSError):
            pass  # The file is locked or read-only, or the disk is full.
        except sqlite3.DatabaseError:
            with suppress(OSError):
                self._path.unlink()  # It is damaged, and the next write starts it again.


def clip_stamps(clips: Sequence[Clip]) -> list[bytes]:
    """What each clip is remembered by: its place, and the present version of its file."""
    versions = {file: _version(file) for file in dict.fromkeys(clip.file for clip in clips)}
    descriptions = (
        f"{file}\0{versions[file]} {start} {end} {channel}" for file, start, end, channel in clips
    )
    return [hashlib.sha256(os.fsencode(text)).digest()[:16] for text in descriptions]


def _version(file: str) -> str:
    """Changes whenever the file does: an editor can put back the modification time, not ctime."""
    try:
        status = os.stat(file)  # noqa: PTH116 (a Path for each is slow)
    except OSError:
        return "unreadable"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
