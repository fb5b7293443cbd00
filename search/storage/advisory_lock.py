"""A lock that hosts share through a PostgreSQL server."""

import hashlib
import time
from contextlib import suppress

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from eartune.search.messages.progress import say
from eartune.search.storage.servers import TIMEOUTS, is_postgres, parse_url, retry_during_outage

# After an outage, this is long enough for a lock's holder to take it again.
GRACE_SECONDS = 15


class AdvisoryLock:
    """A named lock, which PostgreSQL releases if its holder dies.

    With any other database it is always granted, so only the home's file lock protects a study.
    """

    def __init__(self, url: str | None, name: str) -> None:
        # Seven bytes fit the signed 64-bit number by which PostgreSQL knows a lock.
        digest = hashlib.sha256(f"eartune {name}".encode()).digest()
        self._key = int.from_bytes(digest[:7])
        self._engine: sqlalchemy.Engine | None = None
        self._connection: sqlalchemy.Connection | None = None
        if url and is_postgres(parsed := parse_url(url)):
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
        while not retry_during_outage(self._take_in_turn):
            time.sleep(0.5)

    def _take_in_turn(self) -> bool:
        """Try to get the lock, but after an outage give its holder time to take it back first."""
        if self._connection is None:
            assert self._engine is not None
            self._engine.connect().close()  # This fails until the server is back.
            time.sleep(GRACE_SECONDS)
        return self.take()

    def close(self) -> None:
        """Release the lock."""
        if self._connection is not None:
            with suppress(DBAPIError):
                self._connection.close()
        self._connection = None
