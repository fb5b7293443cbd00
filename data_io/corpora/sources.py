"""A corpus as a study describes it, and the way from that description to its examples."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from eartune.data_io.corpora import manifest, part_tables
from eartune.data_io.corpora.selection import select_labels, select_rows
from eartune.data_io.corpora.survey import Progress, survey
from eartune.data_io.corpus import Corpus, Kind
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.data_io.overlaps import OverlapOptions, read_overlaps
from eartune.data_io.tables.part_names import part_in
from eartune.data_io.tables.table import Table


def _as_text(value: object) -> object:
    return str(value).strip() if isinstance(value, str | int | float | np.number) else value


def _as_list(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if value is None or (isinstance(value, str) and not value):
        return []
    return [value] if isinstance(value, str | int | float | np.number) else value


def _as_cells(value: object) -> object:
    """Like `_as_list`, but an empty text stands for an empty cell."""
    return [""] if value is None or value == "" else _as_list(value)


def _as_conditions(value: object) -> object:
    return [value] if isinstance(value, dict) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Cells = Annotated[tuple[Text, ...], BeforeValidator(_as_cells)]
Name = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]


class CorpusSource(OverlapOptions):
    """One entry under a study's `corpora`: a manifest, a table of features, or overlaps."""

    manifest: Path | dict[Name, Path] | None = None
    """One table, or a table for each part by the part's name."""
    audio: Path | None = None
    """The folder that holds the manifest's files, at any depth and with any audio suffix."""
    file: Name | None = None
    """A template that makes a row's file name from its cells, as `dia{Dialogue_ID}` does."""
    pattern: Name | None = None
    """A pattern that takes columns from the files' names, as `{split}_*` does."""
    table: Path | None = None
    feature_columns: Names = ()
    """Names or glob patterns. There is no default, since an id among them may leak the label."""
    dev: Names = ()
    test: Names = ()
    columns: dict[Name, Text] = Field(default_factory=dict)
    """The file's own header for each of our column names; "" where it is not to be used."""
    labels: dict[Name, Name] = Field(default_factory=dict)
    """The task's label for each of this corpus's."""
    where: dict[Name, Names] = Field(default_factory=dict)
    """Keep the rows that have one of these values in each of these columns."""
    exclude: Annotated[tuple[dict[Name, Cells], ...], BeforeValidator(_as_conditions)] = ()
    """Leave out the rows that meet any of these conditions, each written like `where`."""
    speaker_dependent: bool = False
    """Accept a given split that has a speaker in several parts."""
    local_speaker_ids: bool = False
    """Equal speaker ids in other corpora from the same file belong to other people."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(path is not None for path in (self.manifest, self.table, self.overlaps)) != 1:
            raise ValueError("give exactly one of manifest, table and overlaps")
        if self.table and not self.feature_columns:
            raise ValueError("a table needs feature_columns: names, or patterns such as mfcc_*")
        if self.feature_columns and not self.table:
            raise ValueError("feature_columns belongs to a table")
        for key in ("audio", "file", "pattern"):
            if getattr(self, key) and not self.manifest:
                raise ValueError(f"{key} belongs to a manifest")
        if self.file and "{" not in self.file:
            raise ValueError("file is a template with a column in braces, such as '{id}.wav'")
        if isinstance(self.manifest, dict) and not (
            self.manifest and all(map(part_in, self.manifest))
        ):
            raise ValueError("name each manifest after its part, as in train, dev, test or test2")
        if not self.overlaps:
            for key, field in OverlapOptions.model_fields.items():
                if getattr(self, key) != field.get_default(call_default_factory=True):
                    raise ValueError(f"{key} belongs to a corpus of overlaps")
        return self

    def relative_to(self, folder: Path) -> Self:
        """The same source with its paths made absolute, taking them to start at this folder."""
        return self.map_paths(
            lambda path: (folder / Path(str(path).replace("\\", "/")).expanduser()).absolute()
        )

    def map_paths(self, change: Callable[[Path], Path]) -> Self:
        """The same source with this function applied to each of its paths."""
        changed: dict[str, object] = {
            key: change(value) for key, value in self if isinstance(value, Path)
        }
        if isinstance(self.manifest, dict):
            changed["manifest"] = {part: change(path) for part, path in self.manifest.items()}
        return self.model_copy(update=changed)

    def kept_in(self, folder: Path) -> Self:
        """The same source, with any data that came from Python saved in this folder."""
        return self


def load_corpus(
    name: str,
    source: CorpusSource,
    memory: Path,
    *,
    classes: Sequence[str] | None = None,
    known_classes: Sequence[str] = (),
    labelled: bool = True,
    kind: Kind = "classification",
    decide_by: str | None = None,
    progress: Progress | None = None,
) -> Corpus:
    """Like `read_corpus`, but the audio is surveyed too, and all problems come at once."""
    corpus, problems = _read(name, source, classes, known_classes, labelled)
    return survey(corpus, memory, progress, problems=problems)


def read_corpus(
    name: str,
    source: CorpusSource,
    *,
    classes: Sequence[str] | None = None,
    known_classes: Sequence[str] = (),
    labelled: bool = True,
) -> Corpus:
    """The source's examples, without opening any audio.

    Only the examples of `classes` are kept, if any are given. `known_classes`, such as a model's,
    decide how labels are spelt in the same way, but they leave no example out. A corpus that is
    not `labelled` has empty labels, and it keeps the rows whose labels are placeholders.
    """
    corpus, problems = _read(name, source, classes, known_classes, labelled)
    raise_problems(corpus.source, problems)
    return corpus


def open_table(source: CorpusSource, *, labelled: bool = True) -> Table:
    """The rows of a manifest or a table of features, before any are selected."""
    if isinstance(source.manifest, dict):
        return part_tables.join_tables(
            {
                part: _open_part(source, part, path, labelled)
                for part, path in source.manifest.items()
            }
        )
    if source.manifest:
        return _open_manifest(source, source.manifest, labelled)
    if source.table:
        return manifest.open_feature_table(source.table, source.columns, labelled=labelled)
    raise InputError("a corpus of overlaps has no single table")


def _open_manifest(source: CorpusSource, path: Path, labelled: bool) -> Table:
    return manifest.open_manifest(
        path, source.columns, labelled=labelled, template=source.file, pattern=source.pattern
    )


def _open_part(source: CorpusSource, part: str, path: Path, labelled: bool) -> Table:
    """A challenge's test table may have no label column, and its rows are then unlabelled."""
    if part_in(part) != "test":
        return _open_manifest(source, path, labelled)
    columns = {ours: theirs for ours, theirs in source.columns.items() if ours != "label"}
    table = _open_manifest(source.model_copy(update={"columns": columns}), path, labelled=False)
    if table.find(source.columns.get("label", "label")):
        return _open_manifest(source, path, labelled)
    table.cells["label"] = "unlabelled"
    table.notes.append(f"{path.name} lacks the column of labels.")
    return table


def _read(
    name: str,
    source: CorpusSource,
    classes: Sequence[str] | None,
    known_classes: Sequence[str],
    labelled: bool,
) -> tuple[Corpus, list[Problem]]:
    def select(table: Table) -> pd.Series:
        select_rows(table, source.where, source.exclude)
        if labelled:
            return select_labels(table, source.labels, classes, known_classes)
        return pd.Series("", table.cells.index, dtype="str")

    if source.overlaps:
        return _read_overlaps(name, source, select)
    table = open_table(source, labelled=labelled)
    if labelled:
        table.notes += _unused_column_notes(table, source)
    labels = select(table)
    if source.dev and source.test and "split" in table.headers:
        table.cells = table.cells.rename(columns={"split": "split (unused)"})
    if source.table:
        patterns = source.feature_columns
        corpus = manifest.feature_corpus(name, table, labels, patterns, labelled=labelled)
    else:
        corpus = manifest.manifest_corpus(
            name, table, labels, labelled=labelled, audio=source.audio
        )
    if isinstance(source.manifest, dict):
        paths = list(source.manifest.values())
        corpus = part_tables.with_rows_of_each_table(corpus, paths)
        return corpus, part_tables.in_each_table(table.problems, paths)
    return corpus, table.problems


def _read_overlaps(
    name: str, source: CorpusSource, select: Callable[[Table], pd.Series]
) -> tuple[Corpus, list[Problem]]:
    corpus = read_overlaps(name, source, source.columns)
    table = Table(corpus.source, corpus.columns.assign(label=corpus.examples["label"]))
    labels = select(table)
    corpus = corpus.take(table.cells.index.to_numpy())
    examples = corpus.examples.assign(label=labels.array)
    return replace(corpus, examples=examples, notes=tuple(table.notes)), table.problems


def _unused_column_notes(table: Table, source: CorpusSource) -> list[str]:
    """Speakers and parts that the table seems to give, but that the study does not use."""
    notes = [
        f"The column {header} seems to give each row's {column}, but it is not used. "
        f"Use it with `columns: {{{column}: {header}}}`."
        for column, header in manifest.suggest_columns(table).items()
        if column in ("speaker", "split") and column not in source.columns
    ]
    if manifest.parts_are_in_file_names(table) and "split" not in source.columns:
        notes.append(
            "The files' names seem to give their parts, but these are not used. "
            "Use them with `pattern: '{split}_*'`."
        )
    return notes
