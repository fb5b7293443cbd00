"""Opening MLflow: on the home's SQLite file, or on the server that MLFLOW_TRACKING_URI names."""

import logging
import os
import sqlite3
from contextlib import closing
from typing import TYPE_CHECKING

from eartune.data_io.errors import InputError
from eartune.data_io.files import atomic
from eartune.search.home import Home

if TYPE_CHECKING:
    from mlflow import MlflowClient

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
# MLflow stores absolute locations in these.
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("logged_models", "artifact_location"),
)


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri(home: Home) -> str:
    return server_uri() or home.database_url("mlflow.db")


def has_runs(home: Home) -> bool:
    return server_uri() is not None or (home.path / "mlflow.db").exists()


def artifact_root(home: Home) -> str:
    return (home.path / "artifacts").as_uri()


def open_client(home: Home, *, create: bool = False) -> "MlflowClient":
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    if server_uri() is None:
        if not (create or has_runs(home)):
            raise InputError(f"{home.path} holds no runs yet: run a search, or name another home")
        home.create()
        with home.lock("mlflow"):
            _create_database(home)
            _follow_move(home)
    return MlflowClient(tracking_uri(home), tracking_uri(home))


def _create_database(home: Home) -> None:
    """Under another name until it is whole: MLflow's migrations do not survive a kill."""
    if (home.path / "mlflow.db").exists():
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with atomic(home.path / "mlflow.db") as partial:
        store = SqlAlchemyStore(home.database_url(partial.name), artifact_root(home))
        store.engine.dispose()


def _follow_move(home: Home) -> None:
    """Point a moved or copied home's database at its own artifacts."""
    with closing(sqlite3.connect(home.path / "mlflow.db", timeout=60)) as database, database:
        # The default experiment is the first under the root, so it tells where that was.
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
        old, new = database.execute(query).fetchone()[0].rpartition("/")[0], artifact_root(home)
        if old == new or not old.endswith("/artifacts"):
            return
        for table, column in PATH_COLUMNS:
            database.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old) + 1) = :old || '/'",
                {"old": old, "new": new},
            )
