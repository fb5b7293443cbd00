"""Finding the audio that an annotation file speaks of."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from eartune.data_io.audio.folders import AudioIndex
from eartune.data_io.audio.signals import format_rank, is_audio, is_video
from eartune.data_io.errors import InputError


class Recordings:
    """The audio files near an import's source, or in the folder that the user named."""

    def __init__(self, files: Iterable[Path], folder: Path | None = None) -> None:
        self.absent: set[str] = set()
        self._folder = folder
        self._index = AudioIndex(files)
        self._located: dict[tuple[str, Path], str] = {}

    def locate(self, name: str, beside: Path) -> str:
        """The audio for a path or recording name given in a file in the folder `beside`.

        Audio that is not found is noted in `absent`, and gets the path where it is expected.
        """
        if (name, beside) not in self._located:
            path = self.find(name, beside)
            if path is None:
                given = _as_path(name)
                path = (self._folder or beside) / (given if given.suffix else f"{given}.wav")
                if not is_audio(path) and len(given.parts) == 1:
                    path = path.with_name(f"{path.name}.wav")
                self.absent.add(str(path))
            self._located[name, beside] = str(path)
        return self._located[name, beside]

    def find(self, name: str, beside: Path) -> Path | None:
        """The file at that path or else, as corpora get moved and converted, of that name."""
        given = _as_path(name)
        # Kaldi's paths start from the recipe's folder, somewhere above the data folder.
        roots = [self._folder, beside, *(beside.parents if len(given.parts) > 1 else [])]
        if is_audio(given):
            for root in filter(None, roots):
                if os.path.isfile(root / given):  # noqa: PTH113 (Path raises on overlong names)
                    return root / given
        wanted = (beside / given).parent
        candidates = self._index.candidates(given.name, wanted.name)
        if not is_video(given):
            candidates = [path for path in candidates if not is_video(path)] or candidates
        if len(candidates) < 2:
            return next(iter(candidates), None)
        shared = [len(set(path.parent.parts) & set(wanted.parts)) for path in candidates]
        most = max(shared)
        nearest = [path for path, count in zip(candidates, shared, strict=True) if count == most]
        if rivals := [path for path in nearest if path.parent != nearest[0].parent]:
            raise InputError(
                f"the audio for {name} could be {nearest[0]} or {rivals[0]}; "
                "name the right folder with --audio"
            )
        return min(nearest, key=format_rank)


def _as_path(name: str) -> Path:
    name = name.replace("\\", "/")
    return Path(name if os.name == "nt" else re.sub(r"^/?[A-Za-z]:/", "/", name))
