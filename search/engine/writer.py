"""Writing to databases and disks in the background, so that no worker waits for them."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

# A kill loses the writes that are waiting, so the search is held up when there are this many.
LONGEST_BACKLOG = 16


class Writer:
    """Does jobs one at a time, in order. After a job has failed, it does no more."""

    def __init__(self) -> None:
        self._jobs = queue.Queue[Callable[[], None] | None](LONGEST_BACKLOG)
        self._error: BaseException | None = None
        # As a daemon, it cannot keep the process alive while it waits for a server that is away.
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, job: Callable[[], None]) -> None:
        """Add a job, or raise the error of an earlier one."""
        self._raise_error()
        self._jobs.put(job)

    def flush(self) -> None:
        """Wait until every job is done, or raise the error of one."""
        self._jobs.join()
        self._raise_error()

    def close(self) -> None:
        self._jobs.put(None)
        self.flush()

    def _raise_error(self) -> None:
        if self._error:
            raise self._error

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                if self._error is None:
                    job()
            except BaseException as error:
                self._error = error
            finally:
                self._jobs.task_done()
        self._jobs.task_done()


@contextmanager
def open_writer() -> Iterator[Writer]:
    """A writer whose jobs are all done when the block ends, even if it ends with an error."""
    writer = Writer()
    try:
        yield writer
    except BaseException:
        with suppress(Exception):  # The first error is the one to show.
            writer.close()
        raise
    writer.close()
