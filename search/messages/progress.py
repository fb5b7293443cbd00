"""Progress, with the time left, on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

LOG_EVERY_SECONDS = 15

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, force_jupyter=False)


def say(text: str) -> None:
    """Print a message for the user on stderr. It is never read as markup."""
    stderr.print(text, soft_wrap=True)


@contextmanager
def progress(what: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with how many are done, and out of how many.

    A terminal gets a bar; a log file or a notebook gets a line now and then.
    """
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    bar = bars.Progress(
        *columns,
        console=stderr,
        transient=True,
        disable=not sys.stderr.isatty(),
        refresh_per_second=2,
        redirect_stdout=False,
        speed_estimate_period=3600,
    )
    task = bar.add_task(what, total=None)
    last_logged = time.monotonic()
    logged_done = None

    def update(done: int, total: int) -> None:
        nonlocal last_logged, logged_done
        bar.update(task, completed=done, total=total)
        is_due = time.monotonic() - last_logged > LOG_EVERY_SECONDS
        if bar.disable and is_due and done != logged_done:
            last_logged = time.monotonic()
            logged_done = done
            line = f"{what}: {done} of {total}"
            if seconds_left := bar.tasks[0].time_remaining:
                line += f", about {seconds_left:.0f} s left"
            say(line)

    if bar.disable:
        yield update
    else:
        with bar:
            yield update
