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

FORMAT = 1


def file_name(text: str) -> str:
    """A safe, recognisable name that no other text shares, even where case is ignored."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:40].strip("-")
    return f"{stem}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def at(cls, path: str | Path | None = None) -> Self:
        """The given folder, or `EARTUNE_HOME`, or ./mlruns. Nothing is created yet."""
        home = cls(Path(path or os.environ.get("EARTUNE_HOME") or "mlruns").expanduser().resolve())
        if (stored := home.read("home.json").get("format", FORMAT)) > FORMAT:
            raise InputError(f"{home.path} has format {stored}: it needs a later Eartune")
        return home

    def create(self) -> None:
        if not (self.path / "home.json").exists():
            self.write("home.json", {"format": FORMAT})

    def follow(self, path: Path, old_home: str) -> Path:
        """Where a file is now, if it has moved along with the home."""
        beside = (self.path / os.path.relpath(path, old_home)).resolve()
        return beside if beside.exists() else path

    def database_url(self, name: str) -> str:
        return f"sqlite:///{quote((self.path / name).as_posix(), safe='/: ')}"

    def read(self, name: str) -> dict[str, Any]:
        path = self.path / name
        return json.loads(path.read_bytes()) if path.exists() else {}

    def write(self, name: str, content: dict[str, Any]) -> None:
        with atomic(self.path / name) as temporary:
            temporary.write_text(json.dumps(content, indent=1))

    def lock(self, name: str) -> BaseFileLock:
        """A lock that the system releases if its holder dies."""
        (self.path / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / "locks" / f"{file_name(name)}.lock")
