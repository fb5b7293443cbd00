"""The audio files of a folder: which they are, and which of them a name stands for."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from eartune.data_io.audio.signals import AUDIO_SUFFIXES, is_audio
from eartune.data_io.errors import some
from eartune.data_io.paths import list_files, loose_name


class FolderAudio(NamedTuple):
    """The result of a walk through a folder."""

    files: list[Path]
    note: str
    """A sentence that names the files which were skipped. It is empty if there were none."""


def walk_audio(folder: Path) -> FolderAudio:
    """The audio and video files at any depth of a folder, in the order of their paths."""
    files = list_files(folder)
    return FolderAudio(sorted(filter(is_audio, files)), skipped_note(files, folder))


def skipped_note(files: Iterable[Path], folder: Path) -> str:
    """A sentence that names those of a folder's files that are no audio, if there are any."""
    skipped = [path.name for path in files if not is_audio(path)]
    if not skipped:
        return ""
    return f"Skipped what has no audio or video suffix in {folder.name or folder}: {some(skipped)}."


class AudioIndex:
    """Audio files by their names, whatever their folders and suffixes."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.by_stem: dict[str, list[Path]] = defaultdict(list)
        self._folder_names: set[str] = set()
        for path in filter(is_audio, files):
            self.by_stem[loose_name(path.stem)].append(path)
            self._folder_names.add(path.parent.name)

    def candidates(self, name: str, folder_name: str = "") -> list[Path]:
        """The files of this name with any audio suffix. `folder_name` is where it should lie."""
        stem, suffix = os.path.splitext(name)  # noqa: PTH122 (a Path for each name is slow)
        if suffix.casefold() not in AUDIO_SUFFIXES:
            stem = name  # The dot in ES2002a.Mix-Headset starts no suffix.
        files = self.by_stem.get(loose_name(stem), [])
        if folder_name in self._folder_names:
            # anna/01.wav is no stand-in for a missing ben/01.wav.
            return [path for path in files if path.parent.name == folder_name]
        return files
