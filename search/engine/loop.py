"""The search loop: it keeps the workers busy with the trials of one search, or of many."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from eartune.features.cache import cache_folder
from eartune.search.engine.search import Search
from eartune.search.executors.base import Workers

LIVE_SECONDS = 5
"""How often the curves of running trials are logged."""


def run_searches(
    searches: Iterable[Search],
    workers: Workers,
    logs: Path,
    *,
    one_at_a_time: bool = False,
    on_step: Callable[[], None] = lambda: None,
) -> Iterator[Search]:
    """Run each search until its budget is spent, and yield it then.

    Each worker gets a search of its own while there are enough, since a trial then learns from all
    before it and finds its folds prepared. The last searches share the workers, as does every
    search if they go `one_at_a_time`. A search is taken from `searches` only when it is begun.
    """
    waiting = iter(searches)
    active: list[Search] = []
    log_numbers = count()
    last_shown = time.monotonic()

    def next_search() -> Search | None:
        """The search whose trial an idle worker should run."""
        wanting = [search for search in active if search.wants_trial()]
        neediest = min(wanting, key=lambda search: len(search.running), default=None)
        if neediest and not neediest.running:
            return neediest
        if not (one_at_a_time and active) and (new := next(waiting, None)):
            active.append(new)
            return new
        return neediest

    while True:
        on_step()
        running = {future: search for search in active for future in search.running}
        if len(running) < workers.count() and (search := next_search()):
            if search.wants_trial():
                search.start_trial(workers.executor, logs / f"{next(log_numbers)}.jsonl")
            continue
        if ended := [search for search in active if not (search.running or search.wants_trial())]:
            active.remove(ended[0])
            yield ended[0]
            continue
        if not active:
            return
        for future in wait(running, LIVE_SECONDS, FIRST_COMPLETED).done:
            running[future].finish_trial(future)
        if time.monotonic() - last_shown >= LIVE_SECONDS:
            last_shown = time.monotonic()
            for search in active:
                search.show_running_trials()


@contextmanager
def curve_folder(name: str) -> Iterator[Path]:
    """An empty folder for the curves of running trials. Every worker can see the cache."""
    folder = cache_folder() / "running" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
