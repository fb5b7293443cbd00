"""Ending a child process when its parent has died, however that came about."""

import os
import threading
import time
from contextlib import suppress

import psutil

SECONDS_BETWEEN_CHECKS = 0.5


def exit_with_parent(parent_pid: int) -> None:
    """Start a thread that ends this process once the process with that id has gone."""
    threading.Thread(target=_watch, args=(parent_pid,), daemon=True).start()


def _watch(parent_pid: int) -> None:
    # On Windows, `os.getppid()` goes on naming a dead parent, so the parent itself is watched.
    # psutil notices if its id has been given to another process.
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(SECONDS_BETWEEN_CHECKS)
    os._exit(1)
