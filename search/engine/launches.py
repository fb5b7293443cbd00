"""Keeping two launches of the same work from running at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import Timeout

from eartune.search.messages.progress import say
from eartune.search.storage.home import Home


@contextmanager
def only_one(home: Home, what: str) -> Iterator[None]:
    """A second launch waits for the first, and then finds its work done."""
    lock = home.lock(what)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"The {what} is already running; waiting for it to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
