"""What every format's reader is given, and what it declares."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import pandas as pd

from eartune.data_io.audio.folders import skipped_note
from eartune.data_io.audio.signals import is_audio
from eartune.data_io.errors import InputError, some, suggestion
from eartune.data_io.formats.recordings import Recordings
from eartune.data_io.paths import list_files
from eartune.data_io.tables.part_names import PART_NAMES


@dataclass
class Job:
    """One import: the user's request, and what the reader has to tell them."""

    source: Path
    pattern: str | None = None
    tiers: Sequence[str] = ()
    audio: Path | None = None
    notes: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)

    @cached_property
    def files(self) -> list[Path]:
        return list_files(self.source) if self.source.is_dir() else [self.source]

    @cached_property
    def audio_files(self) -> list[Path]:
        return list(filter(is_audio, self.files))

    @cached_property
    def recordings(self) -> Recordings:
        if self.audio:
            return Recordings(list_files(self.audio), self.audio)
        if self.source.is_dir():
            return Recordings(self.files)
        return Recordings(sorted(self.source.parent.iterdir()))

    def split_of(self, path: Path) -> str:
        """The part that a folder between the source and this file is named after, if any."""
        folders = path.relative_to(self.source).parts[:-1]
        return next(filter(None, (PART_NAMES.get(name.casefold()) for name in folders)), "")

    def note_skipped_files(self) -> None:
        """Name the files that a format of audio files passes over."""
        if note := skipped_note(self.files, self.source):
            self.notes.append(note)

    def note_unused(self, paths: Sequence[Path], used: set[Path]) -> None:
        """Name the files that gave no rows, which often have a tier spelt another way."""
        if unused := [path.name for path in paths if path not in used]:
            self.notes.append(f"The chosen tiers hold nothing in {some(unused)}.")

    def choose_tiers(self, names: Iterable[str], default: Iterable[str]) -> set[str]:
        """The tiers that the user named, exactly or else in any case and with wildcards."""
        known = list(dict.fromkeys(names))
        if not self.tiers:
            chosen = set(default)
            if len(known) > 1:
                read = some([name for name in known if name in chosen], 20)
                unread = some([name for name in known if name not in chosen], 20)
                tiers = f"{read}, but not {unread}" if unread else read
                self.notes.append(f"Read {tiers}. Choose with --tier.")
            return chosen
        chosen = set()
        for wanted in self.tiers:
            key = wanted.strip().casefold()
            equal = [name for name in known if name.strip().casefold() == key]
            found = equal or [name for name in known if fnmatchcase(name.strip().casefold(), key)]
            if not found:
                raise InputError(f"{self.source} has no tier {wanted}{suggestion(wanted, known)}")
            chosen.update(found)
        return chosen


@dataclass(frozen=True)
class Format:
    """A way of storing labels that can be imported."""

    find: Callable[[Job], list[Path]]
    """Those of the job's files that look like this format."""
    read: Callable[[Job, list[Path]], pd.DataFrame]
    """The manifest's rows: `file` absolute, `start` and `end` as floats, and the rest as text."""
    has_tiers: bool = False


def with_suffix(suffix: str) -> Callable[[Job], list[Path]]:
    """Finds files by their suffix, or by that bare name, which Kaldi recipes use."""

    def find(job: Job) -> list[Path]:
        return [path for path in job.files if path.name.casefold().rpartition(".")[2] == suffix]

    return find


def head(path: Path) -> str:
    """The ASCII characters at a file's start: enough to tell its format."""
    try:
        with path.open("rb") as file:
            return file.read(4096).replace(b"\0", b"").decode("ascii", "ignore")
    except OSError:
        return ""
