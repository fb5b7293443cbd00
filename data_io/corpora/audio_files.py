"""Finding the audio of a manifest's rows: beside it, in a given folder, or in one nearby."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

import pandas as pd

from eartune.data_io.audio.folders import AudioIndex
from eartune.data_io.audio.signals import format_rank
from eartune.data_io.errors import SHOWN_PROBLEMS, InputError, raise_problems, suggestion
from eartune.data_io.paths import FileFinder, list_files, walk_files
from eartune.data_io.tables.part_names import part_in, parts_of
from eartune.data_io.tables.table import Table

_FIELD = re.compile(r"\{([^{}]+)\}")
# Label Studio puts eight hexadecimal digits before the name of a file that is uploaded to it.
_UPLOAD_PREFIX = re.compile(r"^/data/upload/\d+/[0-9a-f]{8}-|^/data/local-files/\?d=")
_SAMPLED_NAMES = 50
_MOST_FILES_NEARBY = 500_000


class AudioFolder:
    """The folder that a corpus names under `audio`, searched at any depth and with any suffix."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"audio: {folder} is not a folder")
        self.path = folder.resolve()
        self._exact = FileFinder(self.path, [])
        self._part_of_folder = cache(self._named_part)

    def matches(self, name: str, part: str) -> list[str]:
        """The files that the name may stand for. Several mean that it is ambiguous."""
        name = name.replace("\\", "/")
        exact = self._exact.find(name)
        if exact and os.path.isfile(exact):  # noqa: PTH113 (a Path for each is slow)
            return [exact]
        files = _candidates(self._index, name)
        if part in self._parts_with_equal_names:
            files = [file for file in files if self._part_of_folder(file.parent) in (part, None)]
        if len(files) > 1:
            files = [file for file in files if name.endswith(file.name)] or files
            best_rank = min(map(format_rank, files))
            files = [file for file in files if format_rank(file) == best_rank]
        return [str(file) for file in files]

    @cached_property
    def _index(self) -> AudioIndex:
        return AudioIndex(list_files(self.path))

    @cached_property
    def _parts_with_equal_names(self) -> set[str]:
        """The parts whose folders number their files anew, so that none may borrow another's."""
        parts: set[str] = set()
        for files in self._index.by_stem.values():
            if len(files) > 1:
                named = {part for file in files if (part := self._part_of_folder(file.parent))}
                if len(named) > 1:
                    parts |= named
        return parts

    def _named_part(self, folder: Path) -> str | None:
        return next(filter(None, map(part_in, folder.relative_to(self.path).parts)), None)


def locate_files(table: Table, audio: Path | None) -> list[str | None]:
    """Each row's absolute path. Where there is none, a problem is noted in the table."""
    names = table.cells["file"].tolist()
    finder = FileFinder(audio or table.path.parent, names)
    ambiguous: dict[int, list[str]] = {}
    files: list[str | None]
    if audio:
        parts = parts_of(table).fillna("").tolist()
        matches = list(map(AudioFolder(audio).matches, names, parts))
        files = [found[0] if len(found) == 1 else None for found in matches]
        ambiguous = {position: found for position, found in enumerate(matches) if len(found) > 1}
    else:
        files = list(map(finder.find, names))

    for position in [position for position, file in enumerate(files) if file is None]:
        name = names[position]
        if not name:
            problem = "file is empty"
        elif position in ambiguous:
            problem = f"{name} could be {' or '.join(ambiguous[position][:2])}"
        else:
            hint = finder.hint(name) if len(table.problems) < SHOWN_PROBLEMS else ""
            problem = f"{name} does not exist{hint}"
        table.problems.append((int(table.cells.index[position]), problem))
    if not audio and not any(files) and (nearby := find_audio_folder(table.path, names)):
        advice = f"the files are in {nearby}; name that folder in the study with `audio`"
        table.problems.append((None, advice))
    return files


def find_audio_folder(table: Path, names: Sequence[str]) -> Path | None:
    """The folder near a table that holds the audio which the table names, if there is one.

    The table's own folder is searched at any depth, and then the folder above it. The result is
    the deepest folder that holds all the files that were found.
    """
    names = [name.replace("\\", "/") for name in names if name]
    sample = names[:: max(len(names) // _SAMPLED_NAMES, 1)]
    for index in indexes_near(table):
        if 2 * sum(bool(_candidates(index, name)) for name in sample) > len(sample):
            return Path(os.path.commonpath(_folders_of_best_copies(index, names)))
    return None


def indexes_near(table: Path, audio: Path | None = None) -> Iterator[AudioIndex]:
    """The audio files of each folder that may hold a table's audio, the likeliest first."""
    for root in [audio] if audio else _folders_near(table):
        yield AudioIndex(islice(walk_files(root), _MOST_FILES_NEARBY))


def fill_template(table: Table, template: str) -> pd.Series:
    """Each row's file name, from a template such as `dia{Dialogue_ID}_utt{Utterance_ID}`."""
    names = pd.Series("", table.cells.index, dtype="str")
    # The split gives plain text and the names of fields in turn.
    for position, piece in enumerate(_FIELD.split(template)):
        if position % 2 == 0:
            names += piece
        elif column := table.find(piece):
            names += table.cells[column]
        else:
            hint = suggestion(piece, table.user_headers())
            raise_problems(table.path, [("file", f"no column is named {piece}{hint}")])
    return names


def _candidates(index: AudioIndex, name: str) -> list[Path]:
    for spelling in dict.fromkeys([name, _UPLOAD_PREFIX.sub("", name)]):
        folders, _, file_name = spelling.rpartition("/")
        if files := index.candidates(file_name, folders.rpartition("/")[2]):
            return files
    return []


def _folders_of_best_copies(index: AudioIndex, names: Sequence[str]) -> list[Path]:
    folders: set[Path] = set()
    for name in names:
        files = _candidates(index, name)
        best_rank = min(map(format_rank, files), default=0)
        folders.update(file.parent for file in files if format_rank(file) == best_rank)
    return list(folders)


def _folders_near(table: Path) -> Iterator[Path]:
    """A home folder, or one at the top of a disk, is too large and too mixed to be searched."""
    folder = table.parent.resolve()
    for root in (folder, folder.parent):
        if len(root.parts) > 2 and root != Path(os.path.expanduser("~")):  # noqa: PTH111
            yield root
