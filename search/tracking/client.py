"""Opening MLflow: on the home's SQLite file, or wherever MLFLOW_TRACKING_URI says."""

import logging
import os
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from eartune.data_io.errors import EartuneError, InputError
from eartune.search.messages.failures import explained, without_passwords
from eartune.search.messages.progress import say
from eartune.search.storage import mlflow_internals
from eartune.search.storage.home import MLFLOW_DATABASE, Home, sqlite_url

if TYPE_CHECKING:
    from mlflow import MlflowClient

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
DATABASE_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql")


def server_uri() -> str | None:
    """The server or database that takes the place of the home's, if the user names one."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def keeps_artifacts() -> bool:
    """Whether MLflow is a server, which chooses their place, and not a bare database."""
    return (server_uri() or "").startswith(("http:", "https:", "databricks"))


def tracking_uri(home: Home) -> str:
    """What plain MLflow must be given to see the same runs."""
    return server_uri() or home.database_url(MLFLOW_DATABASE)


def has_runs(home: Home) -> bool:
    """Whether there is anything to open without creating it."""
    uri = server_uri()
    if uri is None:
        return (home.path / MLFLOW_DATABASE).exists()
    if uri.startswith(DATABASE_SCHEMES):
        from eartune.search.storage.mlflow_database import stored_revision

        return stored_revision(uri) is not None
    return True


@explained()
def open_client(home: Home, *, create: bool = False) -> "MlflowClient":
    """MLflow's client for this home. Pass `create` before adding runs."""
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.getLogger("mlflow.store.db.utils").disabled = True  # It logs what it then raises.
    mlflow_internals.forget_artifact_locations()
    if not (create or has_runs(home)):
        place = without_passwords(server_uri() or str(home.path))
        raise InputError(f"{place} holds no runs yet: run a search, or name another home")
    uri = server_uri()
    if uri is None:
        uri = _home_uri(home, create=create)
    else:
        _check_elsewhere(uri)
        if create:
            announce_elsewhere(home, uri)
    if create:
        home.raise_format()
    return MlflowClient(uri, uri)


@cache
def announce_elsewhere(home: Home, uri: str) -> None:
    """Say, once, that the results are not where the user may look for them."""
    say(
        f"Runs and models are kept in {without_passwords(uri)} (MLFLOW_TRACKING_URI), "
        f"not in {home.path}."
    )


def _home_uri(home: Home, *, create: bool) -> str:
    from eartune.search.storage.engines import managed
    from eartune.search.storage.mlflow_database import create_database, prepare_database

    if create:
        create_database(home)
    return managed(sqlite_url(prepare_database(home)))


def _check_elsewhere(uri: str) -> None:
    if uri.startswith("http"):
        _reach(uri)
    elif uri.startswith(DATABASE_SCHEMES):
        from eartune.search.storage.mlflow_database import require_current_schema, stored_revision

        way_out = "Unset MLFLOW_TRACKING_URI to use the home"
        require_current_schema(stored_revision(uri), uri, way_out)


@cache
def _reach(uri: str) -> None:
    """Only the first contact is checked, so that a later outage is waited out."""
    if not mlflow_internals.server_answers(uri):
        shown = without_passwords(uri)
        raise EartuneError(f"the MLflow server {shown} (MLFLOW_TRACKING_URI) does not answer")


def trial_runs(client: "MlflowClient", run_id: str, trials: Sequence[int]) -> list[Any]:
    """The runs of these complete trials, deleted ones too. `run_id` is any run of their study."""
    from mlflow.entities import ViewType
    from mlflow.exceptions import MlflowException

    try:
        run = client.get_run(run_id)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return []
    if [run.data.tags.get("trial")] == [str(number) for number in trials]:
        return [run]
    study_run_id = run.data.tags.get("mlflow.parentRunId", run_id)
    complete = f"tags.`mlflow.parentRunId` = '{study_run_id}' and tags.state = 'complete'"
    runs = []
    for number in trials:
        condition = f"{complete} and tags.trial = '{number}'"
        runs += client.search_runs([run.info.experiment_id], condition, ViewType.ALL, 1)
    return runs
