"""The shared feature cache, keyed by audio content and the extractor's settings.

Each writer appends to a shard of its own, so nothing is locked and a shared folder will do. A
clip counts as stored once its line in the shard's index is whole and its checksum holds: what a
kill, a full disk or damage leaves behind is simply a miss.
"""

import atexit
import errno
import hashlib
import os
import re
import shutil
import tempfile
import threading
import uuid
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import platformdirs
from filelock import FileLock

from eartune.data_io.errors import InputError
from eartune.features.extractor import Extractor
from eartune.features.pipeline import precision_of
from eartune.features.plugins import code_digest
from eartune.features.rows import Rows, Shard, Stored

INDEX_LINE = re.compile(rb"^(\w+) (\d+) (\d+) (\d+) (\d+);$", re.MULTILINE)
SHARD_SUFFIXES = {"float32": ".f32", "float16": ".f16"}
SET_FOLDER = re.compile(r"(?P<name>.+)-[0-9a-f]{16}")
SHARD_FILE = r"[0-9a-f]{12}-[0-9a-f]{8}-\d+-\d+\.(index|f32|f16)"
ENCODERS = "encoders"
LISTING_SUFFIX = ".eartune-files"
WHISPER_FILES = {
    "digest-[0-9a-f]{20}": "digest",
    "encoder-[0-9a-f]{20}": r"[0-9a-f]+\.npy",
    "ctranslate2-[0-9a-f]{20}-[0-9a-f]{20}": r"model\.bin|config\.json|vocabulary\.(json|txt)",
}
# Workers inherit this variable, and so share their coordinator's stand-in for a read-only cache.
TEMPORARY_CACHE = "EARTUNE_TEMPORARY_CACHE"
PROCESS = uuid.uuid4().hex[:8]  # Process ids repeat across the hosts of a cluster.


def cache_folder() -> Path:
    """`EARTUNE_CACHE`, or else the user's cache folder."""
    named = os.environ.get("EARTUNE_CACHE")
    return Path(named or platformdirs.user_cache_dir("eartune")).expanduser().absolute()


def writable_place(folder: Path) -> Path:
    """This folder of the cache, or, if it is read-only, a stand-in that lasts until exit."""
    probe = _nearest_existing(folder) / f".probe-{uuid.uuid4().hex}"
    try:
        # Only trying tells, on Windows and on network folders.
        probe.touch()
        probe.unlink()
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        return _temporary_cache() / folder.relative_to(cache_folder())
    return folder


def _temporary_cache() -> Path:
    inherited = os.environ.get(TEMPORARY_CACHE)
    if not inherited or not os.access(inherited, os.W_OK):
        os.environ[TEMPORARY_CACHE] = tempfile.mkdtemp(prefix="eartune-cache-")
        atexit.register(shutil.rmtree, os.environ[TEMPORARY_CACHE], ignore_errors=True)
    return Path(os.environ[TEMPORARY_CACHE])


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if path.exists())


def new_job() -> str:
    """A name for one extraction, which its writers' names begin with."""
    return uuid.uuid4().hex[:12]


def writer_name(job: str) -> str:
    """The name under which this thread alone writes for a job; `SHARD_FILE` recognises it."""
    return f"{job}-{PROCESS}-{os.getpid()}-{threading.get_native_id()}"


def require_space(folder: Path, needed: int) -> None:
    """Refuse to begin writing `needed` bytes that the disk under `folder` cannot take."""
    if not needed:
        return
    free = shutil.disk_usage(_nearest_existing(folder)).free
    if needed > free:
        raise InputError(
            f"the features need about {needed / 1e6:,.0f} MB in {folder}, but its disk has "
            f"{free / 1e6:,.0f} MB free. Make room (see `eartune cache`), set EARTUNE_CACHE to a "
            "folder on a larger disk, or use smaller feature sets."
        )


class Entry(NamedTuple):
    """Where one clip's matrix lies."""

    shard: Shard
    first: int
    rows: int
    width: int


@dataclass(frozen=True)
class Store:
    """The cached clips of one feature set, at one version and settings of its extractor."""

    folder: Path
    dtype: str = "float32"

    @classmethod
    def of(cls, extractor: Extractor, feature_set: str) -> Self:
        # A setting at its earlier value is left out, so that older entries still count.
        unchanged = {
            name
            for name, value in extractor.as_stored({}).items()
            if getattr(extractor, name) == value
        }
        identity = [feature_set, extractor.model_dump_json(exclude=unchanged), extractor.version()]
        dtype = precision_of(extractor, feature_set)
        if dtype != "float32":
            identity.append(dtype)
        if code := code_digest(type(extractor)):
            identity.append(code)
        digest = hashlib.sha256("\n".join(identity).encode()).hexdigest()[:16]
        return cls(cache_folder() / "features" / f"{feature_set}-{digest}", dtype)

    def writable(self) -> Self:
        """This store, or a temporary one if the cache is read-only."""
        return replace(self, folder=writable_place(self.folder))

    def append(self, writer: str, key: str, matrix: Stored) -> None:
        """Add a clip to the shard of `writer`, a name that no other process or thread uses."""
        data = np.ascontiguousarray(matrix, self.dtype).tobytes()
        rows, width = matrix.shape
        row_bytes = self.row_bytes(width)
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._shard_path(writer).open("ab") as shard:
            # A write that was cut short leaves part of a row, which this fills up.
            shard.write(bytes(-shard.tell() % row_bytes))
            first = shard.tell() // row_bytes
            shard.write(data)
        with (self.folder / f"{writer}.index").open("a") as index:
            index.write(f"\n{key} {first} {rows} {width} {zlib.crc32(data)};")

    def find(self, keys: Collection[str], writers: Collection[str] = ()) -> dict[str, Entry]:
        """Where those of these clips lie that are stored intact, by these writers or by any.

        Name the writers where they are known: a network folder's listing may lack what another
        host has just written.
        """
        found: dict[str, Entry] = {}
        for writer in sorted(writers or [index.stem for index in self.folder.glob("*.index")]):
            # In a shared cache, another user's shards may be unreadable.
            with suppress(FileNotFoundError, PermissionError):
                self._find_in_shard(writer, keys, found)
        return found

    def row_bytes(self, width: int) -> int:
        return width * np.dtype(self.dtype).itemsize

    def _find_in_shard(self, writer: str, keys: Collection[str], found: dict[str, Entry]) -> None:
        lines = INDEX_LINE.findall((self.folder / f"{writer}.index").read_bytes())
        path = self._shard_path(writer)
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            for name, *numbers in lines:
                key = name.decode()
                if key not in keys or key in found:
                    continue
                first, rows, width, checksum = map(int, numbers)
                row_bytes = self.row_bytes(width)
                if not 0 < row_bytes * (first + rows) <= size:
                    continue
                file.seek(row_bytes * first)
                if zlib.crc32(file.read(row_bytes * rows)) == checksum:
                    shard = Shard(str(path), size // row_bytes, self.dtype)
                    found[key] = Entry(shard, first, rows, width)

    def _shard_path(self, writer: str) -> Path:
        return self.folder / f"{writer}{SHARD_SUFFIXES[self.dtype]}"


def rows_of(keys: Sequence[str], entries: Mapping[str, Entry]) -> Rows:
    """The stored features of these clips, in this order."""
    chosen = [entries[key] for key in keys]
    shards = {shard: number for number, shard in enumerate({entry.shard for entry in chosen})}
    places = np.array([(shards[entry.shard], entry.first, entry.rows) for entry in chosen])
    return Rows(tuple(shards), chosen[0].width, places)


def made_once(name: str, write: Callable[[Path], None]) -> Path:
    """A folder in the cache that `write` fills with files, such as a converted encoder.

    One process writes it, and the others never see it half full.
    """
    folder = cache_folder() / ENCODERS / name
    if _is_complete(folder):
        return folder
    folder = writable_place(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not _is_complete(folder):
            # The listing marks the folder as Eartune's while it is empty, and then as complete.
            listing = Path(f"{folder}{LISTING_SUFFIX}")
            listing.write_bytes(b"")
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)  # A killed process may have left one.
            partial.mkdir()
            write(partial)
            folder.mkdir(exist_ok=True)
            files = [file.replace(folder / file.name) for file in sorted(partial.iterdir())]
            partial.rmdir()
            listing.write_bytes(b"".join(os.fsencode(f"{file.name}\n") for file in files))
    return folder


def _is_complete(folder: Path) -> bool:
    names = _listed_names(folder)
    return bool(names) and all((folder / name).exists() for name in names)


def _listed_names(folder: Path) -> list[str]:
    try:
        return os.fsdecode(Path(f"{folder}{LISTING_SUFFIX}").read_bytes()).splitlines()
    except FileNotFoundError:
        return []


class CachedSet(NamedTuple):
    """One feature set at one choice of settings, or the converted encoders."""

    feature_set: str
    clips: int
    bytes: int
    folder: Path


def cached_sets(feature_set: str | None = None) -> list[CachedSet]:
    """What the cache holds.

    Args:
        feature_set: Only this feature set, or `encoders` for the converted encoders.

    Returns:
        For each set and choice of settings, its name, clips, bytes and folder.

    >>> cached_sets("no-such-set")
    []
    """
    return [cached for cached, _ in _contents(feature_set)]


def clear_cache(feature_set: str | None = None) -> list[CachedSet]:
    """Delete what Eartune wrote to the cache, and nothing else that lies there.

    Args:
        feature_set: Only this feature set, or `encoders` for the converted encoders.

    Returns:
        What was deleted, as `cached_sets` lists it.

    >>> clear_cache("no-such-set")
    []
    """
    contents = list(_contents(feature_set))
    for cached, files in contents:
        try:
            for file in files:
                file.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"{cached.folder} cannot be cleared: {error.strerror}") from error
        for folder in sorted({file.parent for file in files}, reverse=True):
            with suppress(OSError):  # It stays if it holds anything else.
                folder.rmdir()
    return [cached for cached, _ in contents]


def _contents(feature_set: str | None) -> Iterator[tuple[CachedSet, list[Path]]]:
    """Each entry of the listing, with the files that Eartune wrote for it."""
    root = cache_folder()
    entries = [
        (match["name"], folder, _files_in(folder, SHARD_FILE))
        for folder in sorted((root / "features").glob("*"))
        if (match := SET_FOLDER.fullmatch(folder.name))
    ]
    entries.append((ENCODERS, root / ENCODERS, _listed_files(root / ENCODERS)))
    entries.append((ENCODERS, root / "whisper", _whisper_files(root / "whisper")))
    for name, folder, files in entries:
        if files and feature_set in (None, name):
            indexes = [file.read_bytes() for file in files if file.suffix == ".index"]
            keys = {line[0] for index in indexes for line in INDEX_LINE.findall(index)}
            size = sum(file.stat().st_size for file in files)
            yield CachedSet(name, len(keys), size, folder), files


def _listed_files(parent: Path) -> list[Path]:
    """The files that `made_once` wrote."""
    files = []
    for listing in _files_in(parent, ".+" + re.escape(LISTING_SUFFIX)):
        folder = listing.with_suffix("")
        names = _listed_names(folder)
        files += [file for file in _files_in(folder, ".+") if file.name in names]
        files += _files_in(Path(f"{folder}.partial"), ".+")
        files += _files_in(parent, re.escape(f"{folder.name}.lock"))
        files.append(listing)
    return files


def _whisper_files(parent: Path) -> list[Path]:
    """The files that version 0.1.0 converted, which only their names tell."""
    files = []
    for folder_name, file_name in WHISPER_FILES.items():
        files += _files_in(parent, rf"{folder_name}\.lock")
        for folder in parent.glob("*"):
            if re.fullmatch(rf"{folder_name}(\.partial)?", folder.name):
                files += _files_in(folder, file_name)
    return files


def _files_in(folder: Path, pattern: str) -> list[Path]:
    """The folder's regular files whose names match. No link is followed."""
    if folder.is_symlink():
        return []
    named = (path for path in folder.glob("*") if re.fullmatch(pattern, path.name))
    return [path for path in named if path.is_file() and not path.is_symlink()]
