import pandas as pd
import pytest

from eartune.data_io.formats import import_corpus


@pytest.fixture
def write(tmp_path):
    """Makes files under `source/` from names, or from a mapping of names to text."""

    def write(files):
        for name in files:
            path = tmp_path / "source" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files[name].encode() if isinstance(files, dict) else b"")
        return tmp_path / "source"

    return write


@pytest.fixture
def run(tmp_path):
    """Imports a source to manifest.csv, and gives the result and the rows as text."""

    def run(source, **options):
        imported = import_corpus(source, tmp_path / "manifest.csv", overwrite=True, **options)
        return imported, pd.read_csv(imported.path, dtype=str, keep_default_na=False)

    return run
