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

from eartune.data_io.corpus import Floats
from eartune.features.extractor import Extractor
from eartune.features.rows import Rows, Shard

INDEX_LINE = re.compile(rb"^(\w+) (\d+) (\d+) (\d+) (\d+);$", re.MULTILINE)


def cache_folder() -> Path:
    """`EARTUNE_CACHE`, or else the user's cache folder."""
    named = os.environ.get("EARTUNE_CACHE")
    return Path(named or platformdirs.user_cache_dir("eartune")).expanduser().absolute()


class Entry(NamedTuple):
    shard: Shard
    first: int
    rows: int
    width: int


@dataclass(frozen=True)
class Store:
    """The cached clips of one feature set, at one version and settings of its extractor."""

    folder: Path

    @classmethod
    def of(cls, extractor: Extractor, feature_set: str) -> Self:
        identity = f"{feature_set}\n{extractor.model_dump_json()}\n{extractor.version()}"
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        return cls(cache_folder() / "features" / f"{feature_set}-{digest}")

    def append(self, writer: str, key: str, matrix: Floats) -> None:
        """Add a clip to the shard of `writer`, a name that no other process or thread uses."""
        data = np.ascontiguousarray(matrix, np.float32).tobytes()
        rows, width = matrix.shape
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / f"{writer}.f32").open("ab") as shard:
            shard.write(bytes(-shard.tell() % (4 * width)))  # past a torn row, if there is one
            first = shard.tell() // (4 * width)
            shard.write(data)
        with (self.folder / f"{writer}.index").open("a") as index:
            index.write(f"\n{key} {first} {rows} {width} {zlib.crc32(data)};")

    def find(self, keys: Collection[str], writers: Collection[str] = ()) -> dict[str, Entry]:
        """Where those of these clips lie that are stored intact, by these writers or by any.

        A network folder's listing may lack what another host has just written.
        """
        found: dict[str, Entry] = {}
        named = [self.folder / f"{writer}.index" for writer in writers]
        for index in sorted(named or self.folder.glob("*.index")):
            path = index.with_suffix(".f32")
            with suppress(FileNotFoundError), path.open("rb") as shard:
                lines, size = INDEX_LINE.findall(index.read_bytes()), shard.seek(0, os.SEEK_END)
                for name, *numbers in lines:
                    key = name.decode()
                    if key not in keys or key in found:
                        continue
                    first, rows, width, checksum = map(int, numbers)
                    if not 0 < 4 * width * (first + rows) <= size:
                        continue
                    shard.seek(4 * width * first)
                    if zlib.crc32(shard.read(4 * width * rows)) == checksum:
                        found[key] = Entry(Shard(str(path), size // 4 // width), first, rows, width)
        return found


def rows_of(keys: Sequence[str], entries: Mapping[str, Entry]) -> Rows:
    """The stored features of these clips, in this order."""
    own = [entries[key] for key in keys]
    shards = {shard: number for number, shard in enumerate({entry.shard for entry in own})}
    places = np.array([(shards[entry.shard], entry.first, entry.rows) for entry in own])
    return Rows(tuple(shards), own[0].width, places)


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
