"""What local workers and a cluster's workers have in common."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

from eartune.data_io.errors import EartuneError

# Small networks gain nothing from a second thread, so each core gets a trial of its own.
ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "TF_NUM_INTRAOP_THREADS",
        "TF_NUM_INTEROP_THREADS",
    ],
    "1",
)

TASK_LOCK = threading.Lock()
"""A worker with several threads holds this around each task, since trials share compiled steps."""


class WorkerLost(EartuneError):
    """The same task took its worker down every time that it was tried."""


@dataclass(frozen=True)
class Workers:
    """Processes that run tasks, wherever they are."""

    executor: Executor
    count: Callable[[], int]
    """How many tasks can run at this moment. On a cluster, that changes as workers come and go."""
