"""All that Eartune knows of MLflow beyond its public interface.

Each function says why no public one will do. tests/search/test_mlflow_internals.py fails when
MLflow moves any of it.
"""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

# SQLite keeps this number in a file's header, for the program that made it. It spells "Eart".
APPLICATION_ID = 0x45617274
# MLflow stores absolute locations in these tables and columns, and has no call to change them.
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("logged_models", "artifact_location"),
)
DEFAULT_LOCATION = re.compile(r"(?P<root>file:.*/artifacts)/0")
TASK_LOCATION = re.compile(r"(?P<root>file:.*/artifacts)/([\w-]+-)?[0-9a-f]{8}")


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        yield database


def _is_marked(database: sqlite3.Connection) -> bool:
    return bool(database.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)


def claim_database(database: sqlite3.Connection, artifact_root: str) -> None:
    """Mark a new database as Eartune's. MLflow's client cannot be told a root for artifacts."""
    with database:
        query = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = 0"
        database.execute(query, [f"{artifact_root}/0"])
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")


def made_by_eartune(path: Path) -> bool:
    """Whether Eartune created this database. MLflow would migrate it before it could be asked."""
    with _transaction(path) as database:
        if _is_marked(database):
            return True
    # Release 0.1.0 left no mark, but it chose the locations of the experiments.
    return stored_artifact_root(path) is not None


def stored_artifact_root(path: Path) -> str | None:
    """Where the artifacts of Eartune's database lay when it was last opened.

    It is None if the first experiments do not lie where Eartune puts them.
    """
    with _transaction(path) as database:
        columns = {row[1] for row in database.execute("PRAGMA table_info(experiments)")}
        if "creation_time" not in columns:
            return None
        is_marked = _is_marked(database)
        # A Default experiment that was erased comes back as the youngest, in another place.
        query = "SELECT artifact_location FROM experiments ORDER BY creation_time, experiment_id"
        locations = [location or "" for (location,) in database.execute(query)]
    default = DEFAULT_LOCATION.fullmatch(locations[0]) if locations else None
    if default and is_marked:
        return default["root"]
    # Another program's Default experiment may lie in such a place, so a task's must confirm it.
    task_locations = locations[1:] if default else locations
    task = TASK_LOCATION.fullmatch(task_locations[0]) if task_locations else None
    if task is None:
        return None
    if default and default["root"] != task["root"]:
        return None
    return task["root"]


def move_artifact_root(path: Path, old: str, new: str) -> None:
    """Rewrite each location under `old` to lie under `new`."""
    with _transaction(path) as database:
        for table, column in PATH_COLUMNS:
            database.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old) + 1) = :old || '/'",
                {"old": old, "new": new},
            )


def move_version(path: Path, name: str, version: int, location: str) -> None:
    """Point a model version at other files. A promoted copy goes on naming its original."""
    with _transaction(path) as database:
        database.execute(
            "UPDATE model_versions SET storage_location = :location, "
            "source = CASE WHEN source = storage_location THEN :location ELSE source END "
            "WHERE name = :name AND version = :version",
            {"location": location, "name": name, "version": version},
        )


@cache
def schema_revisions() -> list[str]:
    """The schemas that the installed MLflow knows, its own first.

    MLflow migrates an older database as it opens it, and has no call that only looks.
    """
    import mlflow
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(Path(mlflow.__file__).parent / "store" / "db_migrations"))
    return [script.revision for script in scripts.walk_revisions()]


def forget_artifact_locations() -> None:
    """MLflow remembers where a run's artifacts lie by the run's id, which a copied home shares."""
    from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

    _artifact_repos_cache.clear()


def server_answers(uri: str) -> bool:
    """Ask once, with MLflow's own credentials and certificates.

    Its client retries for four minutes, which rides out an outage but hides a wrong address.
    """
    from mlflow.exceptions import MlflowException
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    try:
        http_request(get_default_host_creds(uri), "/health", "GET", max_retries=1, timeout=20)
    except MlflowException:
        return False
    return True


def server_application(database: str, artifact_root: str, edit_page: Callable[[str], str]) -> Any:
    """MLflow's web application, whose start page passes through `edit_page`.

    The public `mlflow server` takes two processes, cannot add to the page, and has no switch for
    its assistant, which would run coding agents for anyone on a shared machine.
    """
    # MLflow guards against other sites' requests only if uvicorn is imported before it.
    import uvicorn  # noqa: F401 # isort: skip
    from mlflow.server import app, constants
    from mlflow.server.assistant.api import assistant_router

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = database
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = database
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = artifact_root
    assistant_router.routes.clear()
    page = Path(app.static_folder, "index.html").read_text("utf-8")
    app.view_functions["serve"] = lambda: edit_page(page)

    from mlflow.server import fastapi_app

    return fastapi_app.app
