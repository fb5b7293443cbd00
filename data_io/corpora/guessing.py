"""Working out the keys that a study needs for a table of labels, as its corpus ships it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from eartune.data_io.audio.signals import AudioError, probe
from eartune.data_io.corpora import manifest
from eartune.data_io.corpora.audio_files import find_audio_folder, locate_files
from eartune.data_io.corpora.fields import label_headers
from eartune.data_io.corpora.kinds import as_numbers
from eartune.data_io.corpora.part_tables import find_part_tables
from eartune.data_io.corpora.python_data import is_temporary
from eartune.data_io.corpora.selection import select_rows
from eartune.data_io.corpora.sources import CorpusSource, open_table
from eartune.data_io.corpora.templates import find_template
from eartune.data_io.errors import InputError, some
from eartune.data_io.paths import FileFinder
from eartune.data_io.tables.columns import COLUMNS
from eartune.data_io.tables.headers import header_key, likely_headers
from eartune.data_io.tables.part_names import parts_of
from eartune.data_io.tables.spelling import canonical
from eartune.data_io.tables.table import Table, read_table

# MSP-Podcast writes X where its raters did not agree, and O for any other emotion.
_NO_CLASS = {"emoclass": ("X", "O")}
_MOST_MISSING_SHARE = 0.1
_PROBED_FILES = 10


@dataclass
class _Guesses:
    source: CorpusSource
    notes: list[str] = field(default_factory=list)

    def add(self, note: str, **keys: Any) -> None:
        self.source = self.source.model_copy(update=keys)
        self.notes.append(note)

    def name_column(self, column: str, header: str) -> None:
        columns = self.source.columns | {column: header}
        self.add(f"The column {header} is taken for the {column}.", columns=columns)

    def leave_out(self, note: str, *conditions: dict[str, tuple[str, ...]]) -> None:
        self.add(f"{note} `exclude` leaves them out.", exclude=(*self.source.exclude, *conditions))

    def table(self) -> Table:
        """The rows as the guesses so far have them read."""
        table = open_table(self.source, labelled=False)
        select_rows(table, self.source.where, self.source.exclude)
        return table


def complete_source(source: CorpusSource) -> tuple[CorpusSource, list[str]]:
    """Fill in what the user did not say of a corpus's table, with a note on each guess.

    That is the tables of its other parts, its files' names and folder, columns with unusual
    headers, and the rows and columns that cannot be used as they are.
    """
    guesses = _Guesses(source)
    if isinstance(source.manifest, Path) and not is_temporary(source.manifest):
        _guess_file_names(guesses, source.manifest)
        if tables := find_part_tables(source.manifest):
            names = ", ".join(table.name for table in tables.values())
            guesses.add(f"The parts are in {names}.", manifest=tables)
    table = guesses.table()
    _guess_columns(guesses, table)
    if not source.pattern and manifest.parts_are_in_file_names(table):
        guesses.add("The parts are taken from the files' names.", pattern="{split}_*")
    if source.manifest and not source.audio and (folder := _audio_elsewhere(table)):
        guesses.add(f"The audio is in {folder}.", audio=folder)

    table = guesses.table()
    for note, condition in _unusable_rows(table, guesses.source):
        guesses.leave_out(note, condition)
    if guesses.source.file or {"start", "end"} <= table.headers.keys():
        _guess_from_files(guesses, guesses.table())
    if isinstance(guesses.source.manifest, dict):
        _accept_shared_speakers(guesses, guesses.table())
    return guesses.source, guesses.notes


def audio_is_beside(table: Table) -> bool:
    """Whether any of a manifest's paths leads from its own folder to a file."""
    names = table.cells["file"].tolist()
    return any(map(FileFinder(table.path.parent, names).find, filter(None, names)))


def _guess_file_names(guesses: _Guesses, path: Path) -> None:
    """Only a table without a known column of files or of text needs this."""
    source = guesses.source
    table = read_table(path, COLUMNS)
    if source.file or "file" in source.columns or table.headers.keys() & {"file", "text"}:
        return
    for header in likely_headers("file", list(table.cells)):
        named = Table(path, table.cells[[header]].rename(columns={header: "file"}))
        if source.audio or audio_is_beside(named) or find_audio_folder(path, named.cells["file"]):
            guesses.name_column("file", header)
            return
    if template := find_template(table, source.audio):
        guesses.add(f"The files' names are made from the rows as {template}.", file=template)


def _guess_columns(guesses: _Guesses, table: Table) -> None:
    source = guesses.source
    taken = [*source.headers.values(), *label_headers(source.columns)]
    for column, header in manifest.suggest_columns(table).items():
        is_rated = column == "label" and source.ratings
        if column not in source.columns and header not in taken and not is_rated:
            guesses.name_column(column, header)
    if "label" in guesses.source.columns or source.ratings:
        return
    if "label" not in table.headers:
        raise InputError(
            f"{table.path} has no label column among {some(table.user_headers(), 30)[:600]}; "
            "name it with --label"
        )
    rivals = manifest.rival_labels(table)
    if not rivals:
        return
    # ESC-50 gives each class as a number and as a name.
    cells = table.cells[["label", *rivals]]
    names = [column for column in cells if as_numbers(cells[column]) is None]
    if len(names) != 1 or (cells.nunique() < len(cells.drop_duplicates())).any():
        options = " or ".join([table.headers["label"], *rivals])
        raise InputError(f"the label of {table.path} could be {options}; choose with --label")
    guesses.name_column("label", table.headers.get(names[0], names[0]))


def _audio_elsewhere(table: Table) -> Path | None:
    if "file" not in table.headers or audio_is_beside(table):
        return None
    return find_audio_folder(table.path, table.cells["file"].tolist())


def _unusable_rows(
    table: Table, source: CorpusSource
) -> Iterator[tuple[str, dict[str, tuple[str, ...]]]]:
    """The reason and the condition for each kind of row that a study has to do without."""
    speakers = table.column("speaker")
    is_unknown = speakers.map(canonical) == "unknown"
    is_outside_test = parts_of(table) != "test"
    if (is_unknown & is_outside_test).any() and not is_unknown.all():
        note = f"{is_unknown.sum()} rows have an unknown speaker, who may be anyone in any part."
        yield note, {table.headers["speaker"]: (speakers[is_unknown].iloc[0],)}

    headers = label_headers(source.columns)
    if len(headers) != 1 or source.ratings or not (column := table.find(headers[0])):
        return
    (header,) = headers
    labels = table.cells[column]
    if (is_no_class := labels.isin(_NO_CLASS.get(header_key(header), ()))).any():
        codes = tuple(sorted(labels[is_no_class].unique()))
        note = f"{is_no_class.sum()} rows have {' or '.join(codes)}, which names no one emotion."
        yield note, {header: codes}
    # An empty `label` is a slip, but a column such as `age` is often filled in by only some.
    is_empty = (labels == "") & is_outside_test
    is_optional = column != "label" and not labels.str.contains("[;,|]").any()
    if is_optional and is_empty.any() and not is_empty[is_outside_test].all():
        yield f"{(labels == '').sum()} rows have no {header}.", {header: ("",)}


def _guess_from_files(guesses: _Guesses, table: Table) -> None:
    if "file" not in table.headers:
        return
    table = replace(table, problems=[])
    files = locate_files(table, guesses.source.audio)
    # A template promises no file, so a few rows may have none. A wrong path stays an error.
    lacking = table.cells[[file is None for file in files]]
    if guesses.source.file and 0 < len(lacking) <= max(_MOST_MISSING_SHARE * len(files), 1):
        by_part = lacking["file"].groupby(lacking.get("split", lacking["file"].str[:0]))
        conditions = [
            {"split": (part,), "file": tuple(names)} if part else {"file": tuple(names)}
            for part, names in by_part
        ]
        note = f"{len(lacking)} rows have no audio ({some(lacking['file'].tolist())})."
        guesses.leave_out(note, *conditions)
    if "start" in table.headers and _are_cut_already(table, files):
        guesses.add(
            "The rows' times lie beyond the ends of their files, which seem to be cut already, so "
            "the times are not used.",
            columns=guesses.source.columns | {"start": "", "end": ""},
        )


def _are_cut_already(table: Table, files: list[str | None]) -> bool:
    """Whether each row has a file of its own, and most rows start after that has ended."""
    starts = {
        file: start for file, start in zip(files, table.seconds("start"), strict=True) if file
    }
    if len(starts) < len(list(filter(None, files))):
        return False
    are_beyond = []
    for file in list(starts)[:: max(len(starts) // _PROBED_FILES, 1)]:
        with suppress(AudioError):
            are_beyond.append(starts[file] >= probe(file).seconds)
    return are_beyond.count(True) > are_beyond.count(False)


def _accept_shared_speakers(guesses: _Guesses, table: Table) -> None:
    """Tables that a corpus ships for its parts are its official split, whoever is in them."""
    speakers = table.column("speaker")
    is_known = ~speakers.isin(["", "?"])
    parts = parts_of(table)[is_known].groupby(speakers[is_known]).nunique()
    if shared := parts.index[parts > 1].tolist():
        guesses.add(
            f"{len(shared)} speakers are in several parts ({some(shared)}), so the study has "
            "`speaker_dependent: true`, and its scores do not hold for new speakers.",
            speaker_dependent=True,
        )
