"""Optuna's database: the home's SQLite file, or a PostgreSQL server that several hosts share."""

import hashlib
import re
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from typing import Any, TypeVar

import optuna
import sqlalchemy
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

from eartune.data_io.errors import InputError
from eartune.search.messages.failures import causes, without_passwords
from eartune.search.messages.progress import say
from eartune.search.storage.engines import managed
from eartune.search.storage.home import OPTUNA_DATABASE, Home, sqlite_url
from eartune.search.storage.snapshots import usable_database

T = TypeVar("T")
PATIENCE_SECONDS = 600
# Long enough for the holder of a claim to take it again after an outage.
GRACE_SECONDS = 15
# Without these, a host that vanishes is missed only after hours.
TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 30_000}
OUTAGES = (OperationalError, InterfaceError)


def open_storage(home: Home, url: str | None = None) -> optuna.storages.RDBStorage:
    """Optuna's storage at `url`, or else in the home. Tables are made only where there are none."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if url:
        parsed = _parsed(url)
        address = parsed.render_as_string(hide_password=False)
        _announce(home, without_passwords(address))
        options = {"pool_pre_ping": True, "connect_args": TIMEOUTS if _is_postgres(parsed) else {}}
    else:
        address = managed(sqlite_url(usable_database(home, OPTUNA_DATABASE)))
        options = {"connect_args": {"timeout": 60}}
    if not home.is_writable:
        return _storage(address, options)
    home.create()
    # Two processes creating the tables would race.
    with home.lock("optuna"), closing(Claim(url, "tables")) as claim:
        claim.wait()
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


def _parsed(url: str) -> sqlalchemy.URL:
    # An @ in a password would make the rest of it the host's name, which errors show.
    url = re.sub(r"@(?=[^?]*@)", "%40", url.strip())
    url = re.sub(r"^postgres://", "postgresql://", url)
    try:
        parsed = sqlalchemy.make_url(url)
        parsed.get_dialect().import_dbapi()
    except (ArgumentError, ValueError):
        raise InputError("storage should look like postgresql://USER@HOST/DATABASE") from None
    except ImportError as error:
        raise InputError(f"storage needs a driver ({error}): install the `cluster` extra") from None
    return parsed


def _is_postgres(url: sqlalchemy.URL) -> bool:
    return url.get_backend_name() == "postgresql"


def patiently(step: Callable[[], T]) -> T:
    """Repeat a step until the database server is back."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    has_said_so = False
    while True:
        try:
            return step()
        except Exception as error:
            is_outage = any(isinstance(cause, OUTAGES) for cause in causes(error))
            if not is_outage or time.monotonic() > deadline:
                raise
        if not has_said_so:
            say(f"The database does not answer; trying for {PATIENCE_SECONDS // 60} minutes.")
            has_said_so = True
        time.sleep(1)


class Claim:
    """A lock across hosts, which PostgreSQL releases if its holder dies. Elsewhere it is always
    granted, and the home's file lock has to do."""

    def __init__(self, url: str | None, name: str) -> None:
        self._key = int.from_bytes(hashlib.sha256(f"eartune {name}".encode()).digest()[:7])
        self._engine: sqlalchemy.Engine | None = None
        self._connection: sqlalchemy.Connection | None = None
        if url and _is_postgres(parsed := _parsed(url)):
            self._engine = sqlalchemy.create_engine(
                parsed,
                poolclass=sqlalchemy.NullPool,
                isolation_level="AUTOCOMMIT",
                connect_args=TIMEOUTS,
            )

    def take(self) -> bool:
        """Try to get the lock. Its holder calls this too, since an outage releases it."""
        if self._engine is None:
            return True
        try:
            if self._connection is None:
                self._connection = self._engine.connect()
                self._connection.exec_driver_sql("SET tcp_keepalives_idle = 30")
            query = sqlalchemy.text("SELECT pg_try_advisory_lock(CAST(:key AS bigint))")
            return bool(self._connection.scalar(query, {"key": self._key}))
        except DBAPIError:
            self.close()
            raise

    def wait(self, message: str = "") -> None:
        """Get the lock, saying `message` if another host has it."""
        if self.take():
            return
        if message:
            say(message)
        while not patiently(self._take_in_turn):
            time.sleep(0.5)

    def _take_in_turn(self) -> bool:
        if self._connection is None:
            assert self._engine is not None
            self._engine.connect().close()
            time.sleep(GRACE_SECONDS)
        return self.take()

    def close(self) -> None:
        """Release the lock."""
        if self._connection is not None:
            with suppress(DBAPIError):
                self._connection.close()
        self._connection = None
