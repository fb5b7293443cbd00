"""Optuna's database: the home's SQLite file, or a PostgreSQL server that several hosts share."""

import hashlib
import re
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar

import optuna
import sqlalchemy
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

from eartune.data_io.errors import InputError
from eartune.search.messages.failures import causes
from eartune.search.messages.progress import say
from eartune.search.storage.home import Home

T = TypeVar("T")
PATIENCE_SECONDS = 600
# Long enough for the holder of a claim to take it again after an outage.
GRACE_SECONDS = 15
# Without these, a host that vanishes is missed only after hours.
TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 30_000}


def open_storage(home: Home, url: str | None = None) -> optuna.storages.RDBStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    home.create()
    # Two processes creating the tables would race.
    with home.lock("optuna"), closing(Claim(url, "tables")) as claim:
        claim.wait()
        if not url:
            options = {"connect_args": {"timeout": 60}}
            return optuna.storages.RDBStorage(home.database_url("optuna.db"), options)
        parsed = _parsed(url)
        return optuna.storages.RDBStorage(
            parsed.render_as_string(hide_password=False),
            {"pool_pre_ping": True, "connect_args": TIMEOUTS if _is_postgres(parsed) else {}},
        )


def _parsed(url: str) -> sqlalchemy.URL:
    # An @ in a password would make the rest of it the host's name, which errors show.
    url = re.sub(r"@(?=[^?]*@)", "%40", re.sub(r"^postgres://", "postgresql://", url.strip()))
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
    deadline, told = time.monotonic() + PATIENCE_SECONDS, False
    while True:
        try:
            return step()
        except Exception as error:
            away = any(isinstance(own, OperationalError | InterfaceError) for own in causes(error))
            if not away or time.monotonic() > deadline:
                raise
        if not told:
            say(f"The database does not answer; trying for {PATIENCE_SECONDS // 60} minutes.")
            told = True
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
        """Also to be called while holding it, since an outage releases it."""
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
        if self._connection is not None:
            with suppress(DBAPIError):
                self._connection.close()
        self._connection = None
