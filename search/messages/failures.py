"""Failures of disks, databases and servers, as messages without tracebacks or passwords."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from eartune.data_io.errors import EartuneError

STORAGE_LIBRARIES = {"mlflow", "optuna", "psycopg", "sqlalchemy", "sqlite3"}
DISK_FULL = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
# SQLite calls a file past its size limit or quota an I/O error.
SQLITE_DISK_FULL = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"}
LONGEST_MESSAGE = 500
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
        if error.__suppress_context__:
            error = error.__cause__
        else:
            error = error.__cause__ or error.__context__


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
        for cause in causes(error):
            if not _is_disk_full(cause):
                continue
            raise EartuneError(
                f"a disk is full ({cause}). Make room in the home, the feature cache "
                f"(`eartune cache`) or the temporary folder. {RESUME}"
            ) from None
        if library := _storage_library_of(error):
            # Optuna hides every database error behind one message.
            shown = error.__cause__ if library == "optuna" and error.__cause__ else error
            first_line, _, _ = without_passwords(str(shown)).partition("\n")
            text = first_line[:LONGEST_MESSAGE]
            what = "MLflow" if library == "mlflow" else "the database"
            raise EartuneError(f"{what} failed: {text}\n{RESUME}") from None
        raise


def _storage_library_of(error: BaseException) -> str | None:
    library = type(error).__module__.partition(".")[0]
    return library if library in STORAGE_LIBRARIES else None


def _is_disk_full(error: BaseException) -> bool:
    return (
        getattr(error, "errno", None) in DISK_FULL
        or getattr(error, "sqlite_errorname", None) in SQLITE_DISK_FULL
    )
