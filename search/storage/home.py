"""The home: the folder that holds studies, runs, checkpoints and registered models."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from filelock import BaseFileLock, FileLock

from eartune.data_io.errors import InputError
from eartune.data_io.files import atomic

# Format 2 has another record of a trial. Format 1 is read as it is, so nothing is converted.
FORMAT = 2
MLFLOW_DATABASE = "mlflow.db"
OPTUNA_DATABASE = "optuna.db"


def file_name(text: str) -> str:
    """A safe, recognisable name that no other text shares, even where case is ignored.

    >>> file_name("voices.addressee")
    'voices-addressee-65e03c7c'
    """
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:40].strip("-")
    return f"{stem}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")


def sqlite_url(path: Path) -> str:
    """SQLAlchemy's URL for a SQLite file."""
    return f"sqlite:///{quote(path.as_posix(), safe='/: ')}"


@dataclass(frozen=True)
class Home:
    """The folder at `path`, which need not exist yet. Names of files are relative to it."""

    path: Path

    @classmethod
    def at(cls, path: str | Path | None = None) -> Self:
        """The given folder, or `EARTUNE_HOME`, or ./mlruns. Nothing is created yet."""
        chosen = path or os.environ.get("EARTUNE_HOME") or "mlruns"
        home = cls(Path(chosen).expanduser().resolve())
        stored_format = home.read("home.json").get("format", FORMAT)
        if stored_format > FORMAT:
            raise InputError(f"{home.path} has format {stored_format}: it needs a later Eartune")
        return home

    @property
    def is_writable(self) -> bool:
        """False for another user's home, or one on a read-only disk. Those can still be read."""
        paths = [self.path / name for name in ("", "locks", MLFLOW_DATABASE, OPTUNA_DATABASE)]
        return all(os.access(path, os.W_OK) for path in paths if path.exists())

    @property
    def artifact_root(self) -> str:
        """The URI of the folder that holds the files of runs and models."""
        return (self.path / "artifacts").as_uri()

    def create(self) -> None:
        """Make the folder a home, unless it is one."""
        if not (self.path / "home.json").exists():
            self.write("home.json", {"format": FORMAT})

    def raise_format(self) -> None:
        """Before a search writes here, keep earlier releases from misreading what it adds."""
        if self.read("home.json").get("format") != FORMAT:
            self.write("home.json", {"format": FORMAT})

    def follow(self, path: Path, old_home: str) -> Path:
        """Where a file is now, if it has moved along with the home."""
        moved = (self.path / os.path.relpath(path, old_home)).resolve()
        return moved if moved.exists() else path

    def database_url(self, name: str) -> str:
        """SQLAlchemy's URL for one of the home's databases."""
        return sqlite_url(self.path / name)

    def read(self, name: str) -> dict[str, Any]:
        """The content of a JSON file, which is empty if there is no such file."""
        path = self.path / name
        return json.loads(path.read_bytes()) if path.exists() else {}

    def write(self, name: str, content: dict[str, Any]) -> None:
        """Replace a JSON file, all at once."""
        self.require_writable()
        with atomic(self.path / name) as temporary:
            temporary.write_text(json.dumps(content, indent=1))

    def lock(self, name: str) -> BaseFileLock:
        """A lock that the system releases if its holder dies."""
        self.require_writable()
        (self.path / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / "locks" / f"{file_name(name)}.lock")

    def require_writable(self) -> None:
        """Raise InputError if the home is read-only."""
        if not self.is_writable:
            raise InputError(f"{self.path} is read-only: copy it, or name another home")
