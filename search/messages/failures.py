"""Failures of disks, databases and servers, as messages without tracebacks or passwords."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from eartune.data_io.errors import EartuneError

STORES = {"mlflow", "optuna", "psycopg", "sqlalchemy", "sqlite3"}
NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
# SQLite calls a file past its size limit or quota an I/O error.
SQLITE_NO_ROOM = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"}
RESUME = "Finished work is kept: run the same command to go on."


def without_passwords(text: str) -> str:
    """The text, with the credentials of any URL in it hidden.

    >>> without_passwords("http://ann:p@ss@host/api and ?password=secret&ssl=1")
    'http://***@host/api and ?password=***&ssl=1'
    """
    text = re.sub(r"://\S+@", "://***@", text)
    return re.sub(r"(?i)(password=)[^\s&]+", r"\1***", text)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and each one that led to it."""
    while error is not None:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


@contextmanager
def explained() -> Iterator[None]:
    """Turn a failure of a disk, a database or MLflow into an EartuneError that says what to do.

    The library's own error is dropped, since a traceback would print the URLs in it.
    """
    try:
        yield
    except EartuneError:
        raise
    except Exception as error:
        if full := next(filter(_is_no_room, causes(error)), None):
            raise EartuneError(
                f"a disk is full ({full}). Make room in the home, the feature cache "
                f"(`eartune cache`) or the temporary folder. {RESUME}"
            ) from None
        if library := _store_of(error):
            # Optuna hides every database error behind one message.
            shown = error.__cause__ if library == "optuna" and error.__cause__ else error
            text = without_passwords(str(shown)).partition("\n")[0][:500]
            what = "MLflow" if library == "mlflow" else "the database"
            raise EartuneError(f"{what} failed: {text}\n{RESUME}") from None
        raise


def _store_of(error: BaseException) -> str | None:
    library = type(error).__module__.partition(".")[0]
    return library if library in STORES else None


def _is_no_room(error: BaseException) -> bool:
    return (
        getattr(error, "errno", None) in NO_ROOM
        or getattr(error, "sqlite_errorname", None) in SQLITE_NO_ROOM
    )
