"""Finding the files that a table names, or that a folder holds."""

import glob
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from eartune.data_io.errors import did_you_mean

_DRIVE = re.compile(r"[A-Za-z]:/|//")


class FileFinder:
    """Finds files relative to a folder, also where their names were typed on Windows or macOS.

    There, case and the form of an accent do not matter. Each folder is listed once.
    """

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self._base = folder.resolve()
        self._folders: dict[str, str | None] = {}
        self._listings: dict[str, dict[str, str]] = {}
        self._foreign_root = self._root_of([_slashed(name) for name in names if _is_foreign(name)])

    def find(self, name: str) -> str | None:
        """The absolute path, or None if there is no such file."""
        folder, leaf = self._locate(name)
        return self._entry(folder, leaf) if folder else None

    def hint(self, name: str) -> str:
        """What the user may have meant by a name that was not found."""
        folder, leaf = self._locate(name)
        typed_folder = name.removesuffix(leaf)
        entries = sorted(set(self._listing(folder).values())) if folder else []
        stem = PurePosixPath(leaf).stem
        for entry in entries:
            if entry.rpartition(".")[0] in (stem, leaf):
                return f" (did you mean {typed_folder}{entry}?)"
        for path in self._base.glob(f"*/{glob.escape(leaf or '-')}"):
            return f" (did you mean {path.relative_to(self._base).as_posix()}?)"
        alike = [entry for entry in entries if entry[:3] == leaf[:3] or entry[-7:] == leaf[-7:]]
        return did_you_mean(leaf, alike[:2000]).replace("mean ", f"mean {typed_folder}", 1)

    def _root_of(self, foreign: list[str]) -> str:
        """The start of another machine's absolute paths that stands for the base folder."""
        for slash in re.finditer("/", foreign[0] if foreign else ""):
            root = foreign[0][: slash.end()]
            if not all(name.startswith(root) for name in foreign):
                break
            if any((self._base / name[len(root) :]).is_file() for name in foreign[:20]):
                return root
        return ""

    def _locate(self, name: str) -> tuple[str | None, str]:
        head, slash, leaf = _slashed(name).removeprefix(self._foreign_root).rpartition("/")
        return self._folder(head + slash), leaf

    def _folder(self, typed: str) -> str | None:
        if typed not in self._folders:
            path = self._base / os.path.expanduser(typed)  # noqa: PTH111 (never raises)
            found: str | None = None
            if os.path.isdir(path):  # noqa: PTH112 (never raises)
                found = str(path.resolve())
            elif typed.strip("/"):
                parent, leaf = self._locate(typed.rstrip("/"))
                found = self._entry(parent, leaf) if parent else None
            self._folders[typed] = found
        return self._folders[typed]

    def _entry(self, folder: str, leaf: str) -> str | None:
        listing = self._listing(folder)
        entry = listing.get(leaf) or listing.get(f"/{loose_name(leaf)}")
        return f"{folder}{os.sep}{entry}" if entry else None

    def _listing(self, folder: str) -> dict[str, str]:
        """Entries by their name and, after a slash, by their loose name if only one has it."""
        if folder not in self._listings:
            try:
                entries = os.listdir(folder)  # noqa: PTH208 (a Path for each is slow)
            except OSError:
                entries = []
            listing = {entry: entry for entry in entries}
            for entry in entries:
                loose = f"/{loose_name(entry)}"
                listing[loose] = "" if loose in listing else entry
            self._listings[folder] = listing
        return self._listings[folder]


def list_files(folder: Path) -> list[Path]:
    """Every file below a folder but hidden ones, through links too, each folder once."""
    return list(walk_files(folder))


def walk_files(folder: Path) -> Iterator[Path]:
    """Like `list_files`, for a caller that may stop early."""
    seen = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        here = Path(root)
        if here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (here / name for name in sorted(names) if not name.startswith("."))


def _slashed(name: str) -> str:
    return name.replace("\\", "/")


def _is_foreign(name: str) -> bool:
    return os.name != "nt" and bool(_DRIVE.match(_slashed(name)))


def loose_name(name: str) -> str:
    """What stays of a file's name without its letter case and the form of its accents."""
    return unicodedata.normalize("NFC", name).casefold()
