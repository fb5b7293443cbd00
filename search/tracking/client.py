"""Opening MLflow: on the home's SQLite file, or on the server that MLFLOW_TRACKING_URI names."""

import logging
import os
import sqlite3
from contextlib import closing
from functools import cache
from typing import TYPE_CHECKING

from eartune.data_io.errors import EartuneError, InputError
from eartune.data_io.files import atomic
from eartune.search.messages.failures import explained, without_passwords
from eartune.search.storage.home import Home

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


def keeps_artifacts() -> bool:
    """Whether MLflow is a server, which chooses their place, and not a bare database."""
    return (server_uri() or "").startswith(("http:", "https:", "databricks"))


def tracking_uri(home: Home) -> str:
    return server_uri() or home.database_url("mlflow.db")


def has_runs(home: Home) -> bool:
    return server_uri() is not None or (home.path / "mlflow.db").exists()


def artifact_root(home: Home) -> str:
    return (home.path / "artifacts").as_uri()


@explained()
def open_client(home: Home, *, create: bool = False) -> "MlflowClient":
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient
    from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

    from eartune.search.storage.journals import disconnect

    # It remembers where a run's artifacts lie by the run's id, which a copied home shares.
    _artifact_repos_cache.clear()
    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.getLogger("mlflow.store.db.utils").disabled = True  # it logs what it then raises
    if server_uri() is None:
        if not (create or has_runs(home)):
            raise InputError(f"{home.path} holds no runs yet: run a search, or name another home")
        home.create()
        disconnect(home)
        with home.lock("mlflow"):
            _create_database(home)
            _follow_move(home)
    elif tracking_uri(home).startswith("http"):
        _reach(tracking_uri(home))
    return MlflowClient(tracking_uri(home), tracking_uri(home))


@cache
def _reach(uri: str) -> None:
    """MLflow retries a request for four minutes, which rides out an outage but would hide a
    wrong address. So the first contact is made without."""
    from mlflow.exceptions import MlflowException
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    try:
        http_request(get_default_host_creds(uri), "/health", "GET", max_retries=1, timeout=20)
    except MlflowException:
        shown = without_passwords(uri)
        raise EartuneError(
            f"the MLflow server {shown} (MLFLOW_TRACKING_URI) does not answer"
        ) from None


def _create_database(home: Home) -> None:
    """Under another name until it is whole: MLflow's migrations do not survive a kill."""
    if (home.path / "mlflow.db").exists():
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for left in home.path.glob(".partial-*.db*"):
        left.unlink()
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
