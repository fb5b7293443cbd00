"""Importing labels from the layouts and annotation formats that researchers have."""

from eartune.data_io.formats.importer import FORMATS, Imported, import_corpus

__all__ = ["FORMATS", "Imported", "import_corpus"]
