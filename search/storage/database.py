"""Optuna's database: the home's SQLite file, or a PostgreSQL server that several hosts share."""

from contextlib import closing
from functools import cache
from typing import Any

import optuna
import sqlalchemy

from eartune.data_io.errors import InputError
from eartune.search.messages.failures import without_passwords
from eartune.search.messages.progress import say
from eartune.search.storage.advisory_lock import AdvisoryLock
from eartune.search.storage.engines import managed
from eartune.search.storage.home import OPTUNA_DATABASE, Home, sqlite_url
from eartune.search.storage.servers import TIMEOUTS, is_postgres, parse_url
from eartune.search.storage.snapshots import usable_database


def open_storage(home: Home, url: str | None = None) -> optuna.storages.RDBStorage:
    """Optuna's storage at `url`, or else in the home. Tables are made only where there are none."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if url:
        parsed = parse_url(url)
        address = parsed.render_as_string(hide_password=False)
        _announce(home, without_passwords(address))
        options = {"pool_pre_ping": True, "connect_args": TIMEOUTS if is_postgres(parsed) else {}}
    else:
        address = managed(sqlite_url(usable_database(home, OPTUNA_DATABASE)))
        options = {"connect_args": {"timeout": 60}}
    if not home.is_writable:
        return _storage(address, options)
    home.create()
    # Two processes creating the tables would race.
    with home.lock("optuna"), closing(AdvisoryLock(url, "tables")) as lock:
        lock.wait()
        return _storage(address, options)


@cache
def _announce(home: Home, address: str) -> None:
    say(f"Trials are kept in {address} (the study's `storage`), not in {home.path}.")


def _storage(address: str, options: dict[str, Any]) -> optuna.storages.RDBStorage:
    engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool, **options)
    # Optuna makes this table last. It would add its tables to an older database before refusing it.
    has_tables = sqlalchemy.inspect(engine).has_table("alembic_version")
    try:
        return optuna.storages.RDBStorage(address, options, skip_table_creation=has_tables)
    except RuntimeError as error:
        raise InputError(
            f"{without_passwords(str(engine.url))} was made by another version of Optuna, and was "
            f"left as it is. Give the study another `storage` or home. Optuna says: {error}"
        ) from None
