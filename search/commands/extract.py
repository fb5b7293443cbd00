"""`extract`: filling the feature cache ahead of a search."""

from pathlib import Path

from eartune.search.executors.extraction import finish
from eartune.search.executors.workers import Scheduler, open_workers
from eartune.search.messages.failures import explained
from eartune.search.storage.home import Home
from eartune.search.study.features import StudyExtraction
from eartune.search.study.plan import StudyLike, make_plan


@explained()
def extract(
    study: StudyLike,
    *,
    home: str | Path | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> dict[str, int]:
    """Extract all the features that a study's trials may need, and keep them in the cache.

    Args:
        study: A study, or the path of its file.
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.
        workers: How many worker processes to use; by default one for each core.
        scheduler: The address of a Dask scheduler, or a Dask client, whose workers do the work.

    Returns:
        The number of `examples` in the study, and how many of them had to be `extracted`.
    """
    plan = make_plan(study, Home.at(home))
    extraction = StudyExtraction(plan)
    with open_workers(workers, scheduler) as pool:
        extraction.start(pool.executor)
        finish(extraction)
    return {"examples": sum(map(len, plan.corpora)), "extracted": extraction.misses}
