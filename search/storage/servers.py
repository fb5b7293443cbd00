"""Reaching a database server: reading its URL, and waiting out its outages."""

import re
import time
from collections.abc import Callable
from typing import TypeVar

import sqlalchemy
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError

from eartune.data_io.errors import InputError
from eartune.search.messages.failures import causes
from eartune.search.messages.progress import say

T = TypeVar("T")
PATIENCE_SECONDS = 600
# Without these, a host that vanishes is missed only after hours.
TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 30_000}
OUTAGES = (OperationalError, InterfaceError)


def parse_url(url: str) -> sqlalchemy.URL:
    """A study's `storage` as a URL whose driver is installed."""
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


def is_postgres(url: sqlalchemy.URL) -> bool:
    return url.get_backend_name() == "postgresql"


def retry_during_outage(step: Callable[[], T]) -> T:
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
