"""A corpus as a study describes it, and the way from that description to its examples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from eartune.data_io.corpora import manifest, part_tables, python_data
from eartune.data_io.corpora.decisions import read_decisions
from eartune.data_io.corpora.fields import (
    ColumnNames,
    Conditions,
    Name,
    Names,
    label_headers,
    single_headers,
)
from eartune.data_io.corpora.labelling import LabelReader, Labels
from eartune.data_io.corpora.ratings import (
    RatingsSource,
    match_clips,
    open_ratings,
    refuse_mixed_scales,
)
from eartune.data_io.corpora.selection import select_rows
from eartune.data_io.corpora.survey import Progress, survey
from eartune.data_io.corpus import Corpus, Kind
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.data_io.overlaps import OverlapOptions, read_overlaps
from eartune.data_io.tables.cells import Mask
from eartune.data_io.tables.frames import FEATURE_PATTERN, FEATURES
from eartune.data_io.tables.part_names import part_in, parts_of
from eartune.data_io.tables.spelling import canonical
from eartune.data_io.tables.table import Table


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
    columns: ColumnNames = Field(default_factory=dict)
    """The file's own header for each of our column names; "" where it is not to be used."""
    ratings: RatingsSource | None = None
    """A table with a row for each clip and rater, from which the labels then come."""
    labels: dict[Name, Name] = Field(default_factory=dict)
    """The task's label for each of this corpus's."""
    where: dict[Name, Names] = Field(default_factory=dict)
    """Keep the rows that have one of these values in each of these columns."""
    exclude: Conditions = ()
    """Leave out the rows that meet any of these conditions, each written like `where`."""
    speaker_dependent: bool = False
    """Accept a given split that has a speaker in several parts."""
    local_speaker_ids: bool = False
    """Equal speaker ids in other corpora from the same file belong to other people."""

    @model_validator(mode="before")
    @classmethod
    def _save_python_data(cls, given: Any) -> Any:
        """A DataFrame, a dataset or arrays become a table, whose path takes their place."""
        if not isinstance(given, Mapping):
            return given
        keys = dict(given)
        columns = keys.get("columns")
        file_header = columns.get("file", "") if isinstance(columns, Mapping) else ""
        as_path = partial(
            python_data.as_path, file_header=str(file_header), find_files=not keys.get("audio")
        )
        if isinstance(keys.get("table"), Mapping) and FEATURES in keys["table"]:
            keys.setdefault("feature_columns", FEATURE_PATTERN)
        for key in ("manifest", "table"):
            if key == "manifest" and _is_by_part(keys.get(key)):
                keys[key] = {part: as_path(data) for part, data in keys[key].items()}
            elif keys.get(key) is not None:
                keys[key] = as_path(keys[key])
        return keys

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
        if self.overlaps and self.ratings:
            raise ValueError("ratings belongs to a manifest or a table")
        if not self.overlaps:
            for key, field in OverlapOptions.model_fields.items():
                if getattr(self, key) != field.get_default(call_default_factory=True):
                    raise ValueError(f"{key} belongs to a corpus of overlaps")
        return self

    @property
    def headers(self) -> dict[str, str]:
        """One header for each of the `columns`, as the readers of tables take them."""
        return single_headers(self.columns)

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
        if self.ratings:
            table = change(self.ratings.table)
            changed["ratings"] = self.ratings.model_copy(update={"table": table})
        return self.model_copy(update=changed)

    def kept_in(self, folder: Path) -> Self:
        """The same source, with any data that came from Python saved in this folder."""
        return self.map_paths(lambda path: python_data.kept_in(path, folder))


def _is_by_part(manifest: object) -> bool:
    """Whether a dictionary holds a table for each part, and not the columns of one table."""
    if not isinstance(manifest, Mapping):
        return False
    are_paths = all(isinstance(value, str | Path) for value in manifest.values())
    return are_paths or all(part_in(str(name)) for name in manifest)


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
    reader = _label_reader(source, kind, classes, known_classes) if labelled else None
    corpus, problems = _read(name, source, reader, decide_by)
    return survey(corpus, memory, progress, problems=problems)


def read_corpus(
    name: str,
    source: CorpusSource,
    *,
    classes: Sequence[str] | None = None,
    known_classes: Sequence[str] = (),
    labelled: bool = True,
    kind: Kind = "classification",
    decide_by: str | None = None,
) -> Corpus:
    """The source's examples, without opening any audio.

    Args:
        name: The corpus's name in its study.
        source: Its keys there.
        classes: Only the examples of these classes are kept. Multi-label data keeps every example
            and only these labels, and regression ignores them.
        known_classes: They decide how labels are spelt, as `classes` do, but leave nothing out.
        labelled: If false, no labels are read, and no row is left out for its label.
        kind: Whether the labels are classes, numbers or sets of labels.
        decide_by: The column whose examples are decided on together, such as "speaker".
    """
    reader = _label_reader(source, kind, classes, known_classes) if labelled else None
    corpus, problems = _read(name, source, reader, decide_by)
    raise_problems(corpus.source, problems)
    return corpus


def open_table(source: CorpusSource, *, labelled: bool = True) -> Table:
    """The rows of a manifest or a table of features, before any are selected.

    Unless it is `labelled`, the table need not have the label's column.
    """
    headers = source.headers
    if not labelled:
        headers.pop("label", None)
    if isinstance(source.manifest, dict):
        return part_tables.join_tables(
            {
                part: _open_part(source, headers, part, path, labelled)
                for part, path in source.manifest.items()
            }
        )
    if source.manifest:
        return _open_manifest(source, headers, source.manifest, labelled)
    if source.table:
        return manifest.open_feature_table(source.table, headers, labelled=labelled)
    raise InputError("a corpus of overlaps has no single table")


def _open_manifest(
    source: CorpusSource, headers: Mapping[str, str], path: Path, labelled: bool
) -> Table:
    return manifest.open_manifest(
        path, headers, labelled=labelled, template=source.file, pattern=source.pattern
    )


def _open_part(
    source: CorpusSource, headers: Mapping[str, str], part: str, path: Path, labelled: bool
) -> Table:
    """A challenge's test table may lack the columns of labels and of speakers."""
    if part_in(part) != "test":
        return _open_manifest(source, headers, path, labelled)
    hidden = ("label", "speaker")
    present = {ours: theirs for ours, theirs in headers.items() if ours not in hidden}
    table = _open_manifest(source, present, path, labelled=False)
    present |= {
        ours: theirs for ours, theirs in headers.items() if not theirs or table.find(theirs)
    }
    has_labels = table.find(headers.get("label", "label")) is not None
    table = _open_manifest(source, present, path, labelled and has_labels)
    if labelled and not has_labels:
        table.cells["label"] = "unlabelled"
        table.notes.append(f"{path.name} lacks the column of labels.")
    return table


def _label_reader(
    source: CorpusSource, kind: Kind, classes: Sequence[str] | None, known_classes: Sequence[str]
) -> LabelReader:
    headers = label_headers(source.columns)
    if source.ratings:
        headers = label_headers(source.ratings.columns) or headers
    return LabelReader(kind, headers, source.labels, classes, known_classes)


def _read(
    name: str, source: CorpusSource, reader: LabelReader | None, decide_by: str | None
) -> tuple[Corpus, list[Problem]]:
    if source.overlaps:
        corpus, labels, problems = _read_overlaps(name, source, reader)
    else:
        corpus, labels, problems = _read_table(name, source, reader, decide_by)
    if reader:
        corpus = replace(corpus, kind=reader.kind, targets=labels.targets, ratings=labels.ratings)
        corpus, problems = _without_unreleased_audio(corpus, problems)
    if isinstance(source.manifest, dict):
        paths = list(source.manifest.values())
        corpus = part_tables.with_rows_of_each_table(corpus, paths)
        problems = part_tables.in_each_table(problems, paths)
    if decide_by:
        corpus, contradictions = read_decisions(corpus, decide_by)
        problems += contradictions
    return corpus, problems


def _read_table(
    name: str, source: CorpusSource, reader: LabelReader | None, decide_by: str | None
) -> tuple[Corpus, Labels, list[Problem]]:
    labelled = reader is not None
    table = open_table(source, labelled=labelled and not source.ratings)
    if labelled:
        table.notes += _unused_column_notes(table, source)
    labels = _select(table, source, reader)
    if source.dev and source.test and "split" in table.headers:
        table.cells = table.cells.rename(columns={"split": "split (unused)"})
    # Recognised columns are never features, and no check takes them for a confound.
    rated = reader.headers if reader else ()
    for header in filter(None, [*label_headers(source.columns), *rated, decide_by]):
        if column := table.find(header):
            table.headers.setdefault(column, column)
    if source.table:
        patterns = source.feature_columns
        corpus = manifest.feature_corpus(name, table, labels.text, patterns, labelled=labelled)
    else:
        corpus = manifest.manifest_corpus(
            name, table, labels.text, labelled=labelled, audio=source.audio
        )
    return corpus, labels, table.problems


def _read_overlaps(
    name: str, source: CorpusSource, reader: LabelReader | None
) -> tuple[Corpus, Labels, list[Problem]]:
    corpus = read_overlaps(name, source, source.headers)
    cells = corpus.columns.assign(label=corpus.examples["label"])
    headers = {"label": source.headers.get("label", "label")}
    table = Table(corpus.source, cells.set_axis(corpus.examples["row"]), headers=headers)
    labels = _select(table, source, reader)
    corpus = corpus.take(np.flatnonzero(corpus.examples["row"].isin(table.cells.index)))
    examples = corpus.examples.assign(label=labels.text)
    return replace(corpus, examples=examples, notes=tuple(table.notes)), labels, table.problems


def _select(table: Table, source: CorpusSource, reader: LabelReader | None) -> Labels:
    """Drop the rows that the study does not use, and return the labels of the others."""
    listed = replace(table)
    select_rows(table, source.where, source.exclude)
    if reader is None:
        return Labels.of_classes([""] * len(table.cells))
    is_test = _is_test(table, source)
    if source.ratings is None:
        return reader.select(table, reader.from_table(table, is_test), is_test)

    ratings = open_ratings(source.ratings, reader.headers, source.file)
    examples = match_clips(ratings, listed, table, skip_unknown=source.ratings.skip_unknown)
    labels = reader.from_ratings(table, ratings, examples)
    refuse_mixed_scales(ratings, examples, source.ratings.where)
    raise_problems(ratings.path, ratings.problems)
    table.notes += ratings.notes
    return reader.select(table, labels, is_test)


def _is_test(table: Table, source: CorpusSource) -> Mask:
    """Whether the table or the study puts each row into the test part."""
    is_test = parts_of(table) == "test"
    if source.test:
        is_test |= table.column("speaker").map(canonical).isin(map(canonical, source.test))
    return is_test.to_numpy()


def _without_unreleased_audio(
    corpus: Corpus, problems: list[Problem]
) -> tuple[Corpus, list[Problem]]:
    """A challenge may list its test files long before it hands them out."""
    unlabelled = corpus.examples[~corpus.is_labelled]
    if unlabelled.empty or "file" not in corpus.headers or unlabelled["clips"].map(len).any():
        return corpus, problems
    rows = set(unlabelled["row"])
    note = f"Left out {len(unlabelled)} unlabelled test rows, since none of their files was found."
    corpus = replace(corpus.labelled(), notes=(*corpus.notes, note))
    return corpus, [(place, text) for place, text in problems if place not in rows]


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
