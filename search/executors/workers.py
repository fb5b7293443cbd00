"""Opening the workers of a command, on this machine or on a cluster."""

import gc
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from eartune.data_io.errors import InputError
from eartune.models.family import find_family
from eartune.search.executors.base import Workers
from eartune.search.executors.local import open_local

Scheduler = Any
"""The address of a Dask scheduler, or any Dask client. None means this machine's own cores."""


def open_workers(
    count: int | None = None, scheduler: Scheduler = None
) -> AbstractContextManager[Workers]:
    """Workers for the length of a `with` block. Each starts when it is first needed.

    Without a `scheduler` there are `count` of them, or as many as cores and memory allow. With
    one, they are that cluster's workers, and `count` is the most to use at once.
    """
    if count is not None and count < 1:
        raise InputError(f"workers should be at least 1, not {count}")
    if scheduler is None:
        return open_local(count)

    from eartune.search.executors.dask import open_cluster

    return open_cluster(scheduler, count)


def warm_up(families: Iterable[str]) -> None:
    """Import what these families need. A worker does this while the coordinator is still busy."""
    gc.disable()
    try:
        for family in families:
            find_family(family).warm_up()
        # Otherwise each later collection would walk all of TensorFlow's objects.
        gc.freeze()
    finally:
        gc.enable()
