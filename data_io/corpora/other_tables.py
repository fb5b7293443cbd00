"""Another table of labelled examples, read with the keys of a study's own corpus."""

from collections.abc import Mapping
from pathlib import Path

from eartune.data_io.corpora.fields import ColumnNames, label_headers
from eartune.data_io.corpora.guessing import audio_is_beside
from eartune.data_io.corpora.python_data import as_path
from eartune.data_io.corpora.sources import CorpusSource, open_table
from eartune.data_io.name_patterns import compile_pattern
from eartune.data_io.tables.columns import COLUMNS
from eartune.data_io.tables.table import read_table

_PARTS_AND_FOLDS = ("split", "fold")


def source_like(source: CorpusSource, table: object, columns: Mapping[str, str]) -> CorpusSource:
    """The source of all of another table, which is a path or anything that `as_path` takes.

    It keeps the study's column names unless `columns` has others. A table that does not fit those
    names is never read without them, since a speaker column that went unnoticed would hide the
    speakers from the guard. The study's `labels` are left out, for the caller to apply.
    """
    headers: ColumnNames = {**source.columns, **columns}
    if "," in columns.get("label", "") and len(label_headers(source.columns)) > 1:
        headers["label"] = tuple(header.strip() for header in columns["label"].split(","))
    if source.manifest:
        # The table is scored whole, so it need not have the study's columns of parts and folds.
        headers = {ours: headers[ours] for ours in headers if ours not in _PARTS_AND_FOLDS}
    path = as_path(table, file_header=str(headers.get("file", ""))).expanduser().absolute()

    files = {next(key for key in ("manifest", "table", "overlaps") if getattr(source, key)): path}
    for key in ("words", "recordings"):
        if getattr(source, key) and (beside := path.with_name(getattr(source, key).name)).exists():
            files[key] = beside
    whole: dict[str, object] = {"dev": (), "test": (), "where": {}, "exclude": (), "labels": {}}
    other = source.model_copy(update=files | whole | {"columns": headers})
    return _with_fitting_ratings(_without_needless_keys(other), path)


def _without_needless_keys(source: CorpusSource) -> CorpusSource:
    """The study's ways to find audio, and its parts, only apply to a manifest that needs them."""
    if source.pattern:
        fields = set(compile_pattern(source.pattern).groupindex)
        if not fields - {*_PARTS_AND_FOLDS, *source.columns}:
            source = source.model_copy(update={"pattern": None})
    if isinstance(source.manifest, Path) and (source.audio or source.file):
        headers = {ours: theirs for ours, theirs in source.headers.items() if ours != "label"}
        table = read_table(source.manifest, COLUMNS, renamed=headers)
        if "file" in table.headers:
            audio = None if audio_is_beside(table) else source.audio
            source = source.model_copy(update={"file": None, "audio": audio})
    return source


def _with_fitting_ratings(source: CorpusSource, path: Path) -> CorpusSource:
    """A table with the labels' columns has its own labels. Any other takes them from ratings."""
    if source.ratings is None:
        return source
    headers = label_headers(source.columns) or label_headers(source.ratings.columns) or ("label",)
    table = open_table(source, labelled=False)
    if all(map(table.find, headers)):
        columns = source.columns | {"label": headers} if headers != ("label",) else source.columns
        return source.model_copy(update={"ratings": None, "columns": columns})
    beside = path.with_name(source.ratings.table.name)
    ratings = beside if beside.exists() and beside != path else source.ratings.table
    update = {"table": ratings, "skip_unknown": True}
    return source.model_copy(update={"ratings": source.ratings.model_copy(update=update)})
