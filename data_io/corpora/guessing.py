"""Working out the keys that a study needs for a table of labels, as its corpus ships it."""

from pathlib import Path

from eartune.data_io.corpora import manifest
from eartune.data_io.corpora.audio_files import find_audio_folder
from eartune.data_io.corpora.part_tables import find_part_tables
from eartune.data_io.corpora.sources import CorpusSource, open_table
from eartune.data_io.paths import FileFinder
from eartune.data_io.tables.table import Table


def complete_source(source: CorpusSource, path: Path) -> tuple[CorpusSource, list[str]]:
    """Fill in what the user did not say of the manifest at `path`, with a note on each guess.

    That is the tables of its other parts, columns with unusual headers, parts in the files' names,
    and the folder of its audio.
    """
    notes = []
    if tables := find_part_tables(path):
        source = source.model_copy(update={"manifest": tables})
        notes.append(f"The parts are in {', '.join(table.name for table in tables.values())}.")
    table = open_table(source, labelled=False)

    for column, header in manifest.suggest_columns(table).items():
        if column not in source.columns and header not in source.columns.values():
            source = source.model_copy(update={"columns": source.columns | {column: header}})
            notes.append(f"The column {header} is taken for the {column}.")
    if not source.pattern and manifest.parts_are_in_file_names(table):
        source = source.model_copy(update={"pattern": "{split}_*"})
        notes.append("The parts are taken from the files' names.")
    if not source.audio and (folder := _audio_elsewhere(table)):
        source = source.model_copy(update={"audio": folder})
        notes.append(f"The audio is in {folder}.")
    return source, notes


def audio_is_beside(table: Table) -> bool:
    """Whether any of a manifest's paths leads from its own folder to a file."""
    names = table.cells["file"].tolist()
    return any(map(FileFinder(table.path.parent, names).find, filter(None, names)))


def _audio_elsewhere(table: Table) -> Path | None:
    if "file" not in table.headers or audio_is_beside(table):
        return None
    return find_audio_folder(table.path, table.cells["file"].tolist())
