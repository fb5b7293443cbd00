"""MLflow's database. Eartune creates, migrates and edits its own, and only adds to any other."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import sqlalchemy

from eartune.data_io.errors import InputError
from eartune.data_io.files import atomic
from eartune.search.messages.failures import without_passwords
from eartune.search.storage import mlflow_internals
from eartune.search.storage.engines import disconnect, managed
from eartune.search.storage.home import MLFLOW_DATABASE, Home, sqlite_url
from eartune.search.storage.snapshots import usable_database

# The revision of a database from before MLflow numbered its schemas.
UNNUMBERED = "unnumbered"


def create_database(home: Home) -> None:
    """Make the home's database, unless there is one."""
    from mlflow import MlflowClient

    path = home.path / MLFLOW_DATABASE
    with home.lock("mlflow"):
        if path.exists():
            return
        for leftover in home.path.glob(".partial-*.db*"):
            leftover.unlink()
        with _in_memory() as (memory, url), atomic(path) as partial:
            MlflowClient(url, url)
            mlflow_internals.claim_database(memory, home.artifact_root)
            with closing(sqlite3.connect(partial)) as file:
                memory.backup(file)


def prepare_database(home: Home) -> Path:
    """The file through which the home's runs are reached, made ready for MLflow to open."""
    path = usable_database(home, MLFLOW_DATABASE)
    disconnect(path.parent)
    shown = home.database_url(MLFLOW_DATABASE)
    if not mlflow_internals.made_by_eartune(path):
        require_current_schema(stored_revision(sqlite_url(path)), shown, "Name another `--home`")
        return path
    with home.lock("mlflow") if home.is_writable else nullcontext():
        revision = stored_revision(sqlite_url(path))
        _, *earlier_revisions = mlflow_internals.schema_revisions()
        if revision in earlier_revisions:
            _migrate(path)
        else:
            require_current_schema(revision, shown, "Name another `--home`")
        old_root = mlflow_internals.stored_artifact_root(path)
        if old_root is not None and old_root != home.artifact_root:
            mlflow_internals.move_artifact_root(path, old_root, home.artifact_root)
    return path


def stored_revision(url: str) -> str | None:
    """The revision of a database's schema, or None if it has no MLflow tables. Nothing changes."""
    parsed = sqlalchemy.make_url(url)
    is_file = parsed.get_backend_name() == "sqlite" and "uri" not in parsed.query
    if is_file and not Path(parsed.database or "").is_file():
        return None  # Connecting would create it.
    engine = sqlalchemy.create_engine(parsed, poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        tables = sqlalchemy.inspect(connection).get_table_names()
        revision = None
        if "alembic_version" in tables:
            revision = connection.scalar(sqlalchemy.text("SELECT version_num FROM alembic_version"))
    return revision or (UNNUMBERED if "experiments" in tables else None)


def require_current_schema(revision: str | None, url: str, way_out: str) -> None:
    """Refuse a database that MLflow would migrate or cannot read.

    `way_out` is the advice on how to use another database, with which the message begins.
    """
    import mlflow

    current, *earlier = mlflow_internals.schema_revisions()
    if revision in (None, current):
        return
    url = without_passwords(url)
    is_older = revision in (*earlier, UNNUMBERED)
    message = (
        f"{url} has the schema of {'an older' if is_older else 'a newer'} MLflow than Eartune's "
        f"{mlflow.__version__}, and was left as it is. {way_out}, or run `mlflow server` on it "
        "with the MLflow that made it and set MLFLOW_TRACKING_URI to that server's address."
    )
    if is_older:
        message += (
            f" If all its users can move to MLflow {mlflow.__version__}, you can instead back it "
            f'up and run `mlflow db upgrade "{url}"`.'
        )
    raise InputError(message)


def _migrate(path: Path) -> None:
    """Upgrade the schema on a copy in memory, so that a kill leaves the file whole."""
    from mlflow.db import commands

    with _in_memory() as (memory, url), closing(sqlite3.connect(path, timeout=60)) as file:
        file.backup(memory)
        commands.main(["upgrade", url], standalone_mode=False)
        memory.backup(file)


@contextmanager
def _in_memory() -> Iterator[tuple[sqlite3.Connection, str]]:
    """A database in memory, and its URL.

    MLflow's migrations do not survive a kill, and on a disk they wait for it hundreds of times.
    """
    name = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(name, uri=True)) as memory:
        try:
            yield memory, managed(f"sqlite:///{name}&uri=true")
        finally:
            # The name of a database in memory has no folder, which reads as the current one.
            disconnect(Path())
