"""Writing a new folder that appears whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eartune.data_io.errors import InputError


def unused_folder(name: str | Path) -> Path:
    """The absolute path of a folder that the user named, which must be empty or not exist."""
    folder = Path(name).expanduser().absolute()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not empty: name another folder")
    return folder


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A path to make a folder at. It is moved to `folder` if the block ends without an error."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch, "model")
        yield partial
        if folder.exists():
            folder.rmdir()  # Windows cannot rename onto a folder, even an empty one.
        partial.replace(folder)
