"""From what a user says of a corpus's files to its keys in a study, and its kind of target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from eartune.data_io.corpora.fields import label_headers
from eartune.data_io.corpora.guessing import complete_source
from eartune.data_io.corpora.kinds import as_numbers, likely_kind
from eartune.data_io.corpora.ratings import open_ratings
from eartune.data_io.corpora.selection import select_rows
from eartune.data_io.corpora.sources import CorpusSource, open_table
from eartune.data_io.corpus import Kind
from eartune.data_io.errors import InputError
from eartune.data_io.formats import import_corpus
from eartune.data_io.name_patterns import compile_pattern
from eartune.data_io.tables.frames import FEATURES


@dataclass(frozen=True)
class Layout:
    """What the user says of a corpus's files. `eartune.init` describes each field."""

    pattern: str | None = None
    label: str | Sequence[str] | None = None
    speaker: str | None = None
    file: str | None = None
    audio: str | Path | None = None
    ratings: Any = None
    ratings_where: Mapping[str, Any] = field(default_factory=dict)
    feature_columns: str | Sequence[str] = ()

    def of_table(self, table: object) -> tuple[CorpusSource, list[str]]:
        """The keys for a table's path or for data from Python, with a note on each guess."""
        source, notes = complete_source(self._source(table))
        if isinstance(table, Path) and not self.ratings_are_given:
            beside = table.with_name("ratings.csv")
            if beside.exists() and beside != table:
                notes.append(f"To take the labels from {beside.name}, name it with --ratings.")
        return source, notes

    def of_folder(
        self, folder: Path, manifest: Path, *, overwrite: bool
    ) -> tuple[CorpusSource, list[str]]:
        """Write a manifest for the folder. Return the corpus's keys, and the importer's notes."""
        if self.file:
            raise InputError(f"--file applies to a table of labels, but {folder} is a folder")
        # Without a label in the pattern, the folder's own layout must give the labels.
        gives_labels = self.pattern and "label" in compile_pattern(self.pattern).groupindex
        # The importer renames one column to `label`. Several keep their names for the study.
        is_imported = len(self._labels) == 1 and not self.ratings_are_given
        imported = import_corpus(
            folder,
            manifest,
            pattern=self.pattern if gives_labels else None,
            audio=self.audio,
            label=self._labels[0] if is_imported else None,
            speaker=self.speaker,
            keep_unlabelled=len(self._labels) > 1 or self.ratings_are_given,
            overwrite=overwrite,
        )
        rest = Layout(
            pattern=None if gives_labels else self.pattern,
            label=None if is_imported else self.label,
            ratings=self.ratings,
            ratings_where=self.ratings_where,
        )
        # The study's own pattern may yet give the speakers, so that advice comes later.
        notes = [note for note in imported.notes if not note.startswith("No speakers")]
        return rest._source(imported.path), notes

    @property
    def ratings_are_given(self) -> bool:
        return self.ratings is not None

    @property
    def _labels(self) -> list[str]:
        return [self.label] if isinstance(self.label, str) else list(self.label or ())

    def _source(self, table: object) -> CorpusSource:
        """The corpus's keys in a study, as far as the user gave them."""
        if self.file and "{" not in self.file:
            raise InputError(f"--file takes a template such as '{{id}}.wav', not {self.file}")
        if self.ratings_where and not self.ratings_are_given:
            raise InputError(
                "--ratings-where chooses among the rows of --ratings, which is missing"
            )
        keys: dict[str, Any] = {"columns": {}, "audio": self.audio or None}
        if self.feature_columns:
            keys |= {"table": table, "feature_columns": self.feature_columns}
        else:
            keys["table" if isinstance(table, Mapping) and FEATURES in table else "manifest"] = (
                table
            )
        if self._labels:
            keys["columns"]["label"] = self._labels if len(self._labels) > 1 else self._labels[0]
        if self.speaker is not None:
            keys["columns"]["speaker"] = self.speaker
        if self.ratings_are_given:
            keys["ratings"] = {"table": self.ratings, "where": self.ratings_where}
        try:
            source = CorpusSource(**keys, file=self.file or None, pattern=self.pattern or None)
        except ValidationError as error:
            fault = error.errors()[0]
            place = "".join(f"{step}: " for step in fault["loc"][:1])
            raise InputError(place + fault["msg"].removeprefix("Value error, ")) from None
        return source.relative_to(Path.cwd())


def propose_kind(source: CorpusSource) -> tuple[Kind, list[str]]:
    """The kind of target that the corpus's labels look like, with notes on other readings."""
    headers = label_headers(source.columns)
    if source.ratings:
        table = open_ratings(source.ratings, headers, source.file)
    else:
        table = open_table(source)
        select_rows(table, source.where, source.exclude)
    kind = likely_kind(table, headers)
    if kind == "regression":
        return kind, [
            "The labels are numbers, so the study has `kind: regression`. If they stand for "
            "classes, pass --kind classification."
        ]
    if kind == "multilabel":
        return kind, ["A clip may have several labels, so the study has `kind: multilabel`."]
    numbers = as_numbers(table.cells["label"])
    if numbers is not None and numbers.nunique() > 2:
        return kind, [
            "The labels are whole numbers, which are taken for classes. If they are points on a "
            "scale, pass --kind regression."
        ]
    return kind, []
