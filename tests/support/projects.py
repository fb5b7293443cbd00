"""Small projects that release 0.1.0 stored, and ways to look at a folder."""

import tarfile
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
# `voices.addressee` has an svm as version 1 and champion, and an lstm as version 2.
FIRST_RELEASE = FIXTURES / "home-1-model-1.tar.xz"
# `table.guess` has two ensembles in one place. Each was pulled just after it was registered.
OVERWRITTEN = FIXTURES / "overwritten" / "project.tar.xz"


def unpack(archive, folder):
    """Returns the project's home."""
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return folder / "mlruns"


def contents(folder):
    """Every file and folder under `folder`, with each file's bytes."""
    paths = folder.rglob("*")
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in paths}
