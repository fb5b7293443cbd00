"""The shared feature cache, keyed by audio content and the extractor's settings.

Each writer appends to a shard of its own, so nothing is locked and a shared folder will do. A
clip counts as stored once its line in the shard's index is whole and its checksum holds: what a
kill, a full disk or damage leaves behind is simply a miss.
"""

import hashlib
import os
import re
import shutil
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import platformdirs

from eartune.data_io.errors import InputError
from eartune.features.extractor import Extractor
from eartune.features.pipeline import precision_of
from eartune.features.rows import Rows, Shard, Stored

INDEX_LINE = re.compile(rb"^(\w+) (\d+) (\d+) (\d+) (\d+);$", re.MULTILINE)
SHARD_SUFFIXES = {"float32": ".f32", "float16": ".f16"}


def cache_folder() -> Path:
    """`EARTUNE_CACHE`, or else the user's cache folder."""
    named = os.environ.get("EARTUNE_CACHE")
    return Path(named or platformdirs.user_cache_dir("eartune")).expanduser().absolute()


def require_space(folder: Path, needed: int) -> None:
    """Refuse to begin writing `needed` bytes that the disk under `folder` cannot take."""
    if not needed:
        return
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    free = shutil.disk_usage(existing).free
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
        digest = hashlib.sha256("\n".join(identity).encode()).hexdigest()[:16]
        return cls(cache_folder() / "features" / f"{feature_set}-{digest}", dtype)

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
            with suppress(FileNotFoundError):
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


class CachedSet(NamedTuple):
    feature_set: str
    clips: int
    bytes: int
    folder: Path


def cached_sets(feature_set: str | None = None) -> list[CachedSet]:
    """What the cache holds of one feature set, or of all."""
    sets = []
    for folder in sorted((cache_folder() / "features").glob("*-*")):
        name = folder.name.rpartition("-")[0]
        if feature_set in (None, name):
            indexes = (INDEX_LINE.findall(index.read_bytes()) for index in folder.glob("*.index"))
            clips = len({line[0] for lines in indexes for line in lines})
            size = sum(file.stat().st_size for file in folder.iterdir())
            sets.append(CachedSet(name, clips, size, folder))
    return sets


def clear_cache(feature_set: str | None = None) -> list[CachedSet]:
    """Delete one feature set's entries, or all features, and say which went."""
    gone = cached_sets(feature_set)
    for stored in gone:
        shutil.rmtree(stored.folder)
    return gone
