"""A corpus as a study describes it, and the way from that description to its examples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from eartune.data_io.corpora import manifest
from eartune.data_io.corpora.labels import canonical, map_labels
from eartune.data_io.corpora.survey import Progress, survey
from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import Problem, raise_problems, suggestion
from eartune.data_io.overlaps import OverlapOptions, read_overlaps
from eartune.data_io.tables.table import Table


def _as_text(value: object) -> object:
    return str(value).strip() if isinstance(value, str | int | float | np.number) else value


def _as_list(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if value is None or (isinstance(value, str) and not value):
        return []
    return [value] if isinstance(value, str | int | float | np.number) else value


Name = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]


class CorpusSource(OverlapOptions):
    """One entry under a study's `corpora`: a manifest, a table of features, or overlaps."""

    manifest: Path | None = None
    table: Path | None = None
    feature_columns: Names = ()
    """Names or glob patterns. There is no default, since an id among them may leak the label."""
    dev: Names = ()
    test: Names = ()
    columns: dict[Name, Annotated[str, BeforeValidator(_as_text)]] = Field(default_factory=dict)
    """The file's own header for each of our column names; "" where it is not to be used."""
    labels: dict[Name, Name] = Field(default_factory=dict)
    """The task's label for each of this corpus's."""
    where: dict[Name, Names] = Field(default_factory=dict)
    """Keep the rows that have one of these values in each of these columns."""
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
        if not self.overlaps:
            for key, field in OverlapOptions.model_fields.items():
                if getattr(self, key) != field.get_default(call_default_factory=True):
                    raise ValueError(f"{key} belongs to a corpus of overlaps")
        return self

    def relative_to(self, folder: Path) -> Self:
        """The same source with its paths made absolute, taking them to start at this folder."""
        return self.model_copy(
            update={
                key: (folder / Path(str(path).replace("\\", "/")).expanduser()).absolute()
                for key, path in self
                if isinstance(path, Path)
            }
        )


def load_corpus(
    name: str,
    source: CorpusSource,
    memory: Path,
    *,
    classes: Sequence[str] | None = None,
    labelled: bool = True,
    progress: Progress | None = None,
) -> Corpus:
    """Read and survey a corpus, and report the problems of its rows and its audio together."""
    corpus, problems = _read(name, source, classes, labelled)
    return survey(corpus, memory, progress, problems=problems)


def read_corpus(
    name: str, source: CorpusSource, *, classes: Sequence[str] | None = None, labelled: bool = True
) -> Corpus:
    """The source's examples of these classes, without opening any audio."""
    corpus, problems = _read(name, source, classes, labelled)
    raise_problems(corpus.source, problems)
    return corpus


def _read(
    name: str, source: CorpusSource, classes: Sequence[str] | None, labelled: bool
) -> tuple[Corpus, list[Problem]]:
    if source.manifest:
        table = manifest.open_manifest(source.manifest, source.columns, labelled=labelled)
    elif source.table:
        table = manifest.open_feature_table(source.table, source.columns, labelled=labelled)
    else:
        corpus = read_overlaps(name, source, source.columns)
        table = Table(corpus.source, corpus.columns.assign(label=corpus.examples["label"]))
        labels = _select(table, source, classes, labelled)
        corpus = corpus.take(table.cells.index.to_numpy())
        unlabelled = corpus.examples["row"][(labels == "").to_numpy() & labelled]
        table.problems.extend((row, "label is empty") for row in unlabelled)
        return replace(corpus, examples=corpus.examples.assign(label=labels.array)), table.problems

    labels = _select(table, source, classes, labelled)
    if source.dev and source.test and "split" in table.headers:
        table.cells = table.cells.rename(columns={"split": "split (unused)"})
    if source.manifest:
        corpus = manifest.manifest_corpus(name, table, labels, labelled=labelled)
    else:
        patterns = source.feature_columns
        corpus = manifest.feature_corpus(name, table, labels, patterns, labelled=labelled)
    return corpus, table.problems


def _select(
    table: Table, source: CorpusSource, classes: Sequence[str] | None, labelled: bool
) -> pd.Series:
    """Drop the rows that the study leaves out, whose flaws do not matter; label the others."""
    keep = np.ones(len(table.cells), bool)
    for header, values in source.where.items():
        column = table.find(header)
        if column is None:
            hint = suggestion(header, table.cells)
            table.problems.append(("where", f"no column is named {header}{hint}"))
            continue
        found = {value: canonical(value) for value in table.cells[column].unique()}
        present, wanted = set(found.values()), set(map(canonical, values))
        table.problems.extend(
            ("where", f"no row has {header} {value}{suggestion(value, found)}")
            for value in values
            if canonical(value) not in present
        )
        keep &= table.cells[column].isin([v for v in found if found[v] in wanted]).to_numpy()
    table.cells = table.cells if keep.all() else table.cells[keep]
    reason = "no row is left by `where`"

    labels = pd.Series("", table.cells.index, dtype="str")
    if labelled and len(labels):
        labels, problems = map_labels(table.cells["label"], source.labels, classes)
        table.problems.extend(problems)
        if classes is not None:
            own = ", ".join(sorted(labels.unique())[:30])
            reason = f"none of its labels ({own}) is among the classes ({', '.join(classes)})"
            labels = labels[labels.isin([*classes, ""])]
            table.cells = table.cells.loc[labels.index]
    if labels.empty:
        raise_problems(table.path, [*table.problems, (None, reason)])
    return labels
