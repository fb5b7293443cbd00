"""Writing a table of answers as CSV, or as a TextGrid of one recording."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import pandas as pd

from eartune.data_io.audio.signals import is_audio, probe
from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError
from eartune.data_io.tables.table import write_csv
from eartune.models.classifier import Classifier
from eartune.search.deployment.tiers import answer_tiers

# A TextGrid grows to hold its intervals, so this will do for a dialogue of unknown length.
SHORTEST_TEXTGRID_SECONDS = 0.1


@dataclass(frozen=True)
class Output:
    """Where answers are to be written. It is checked early, so no long work ends in a refusal."""

    path: Path | None
    """None if nothing is to be written."""
    seconds: float | None = None
    """For a TextGrid, the length of its recording."""

    @classmethod
    def checked(cls, path: str | Path | None) -> Self:
        """The output to this path, which must name a new file of a known kind."""
        if path is None:
            return cls(None)
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"output should be a file's path; got {type(path).__name__}")
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".csv", ".textgrid"):
            raise InputError(f"{path} should end in .csv or .TextGrid")
        if path.exists():
            raise InputError(f"{path} already exists: name another file")
        folder = next(folder for folder in path.absolute().parents if folder.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{path} cannot be written: {folder} is not a writable folder")
        return cls(path)

    def for_recordings(self, lengths: Iterable[float]) -> Self:
        """The output for recordings of these lengths. A TextGrid takes exactly one."""
        if self.path is None or self.path.suffix.lower() == ".csv":
            return self
        first_lengths = list(islice(lengths, 2))
        if len(first_lengths) != 1:
            count = "several" if first_lengths else "none"
            raise InputError(f"a TextGrid is of one recording, and here are {count}: write a .csv")
        return replace(self, seconds=first_lengths[0])

    def write(
        self, table: pd.DataFrame, classifier: Classifier, *, is_timeline: bool = False
    ) -> None:
        if self.path is None:
            return
        if self.seconds is None:
            write_csv(table.reset_index(allow_duplicates=True), self.path)
            return
        from eartune.data_io.formats.textgrid import write_textgrid

        tiers = answer_tiers(table, classifier, self.seconds, is_timeline=is_timeline)
        write_textgrid(self.path, tiers, self.seconds)


def recording_lengths(corpora: Sequence[Corpus]) -> Iterator[float]:
    """The seconds in each recording or dialogue that these corpora draw on."""
    files: list[str] = []
    for corpus in corpora:
        if corpus.unit != "dialogue":
            files += [clip.file for clips in corpus.examples["clips"] for clip in clips]
        elif is_audio(corpus.source):
            yield probe(corpus.source).seconds
        else:
            dialogues = max(corpus.examples["group"].nunique(), 1)
            yield from [SHORTEST_TEXTGRID_SECONDS] * dialogues
    for file in dict.fromkeys(files):
        yield probe(file).seconds
