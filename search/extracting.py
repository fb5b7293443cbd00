"""Filling the feature cache on the workers, with progress."""

from collections.abc import Sequence
from pathlib import Path

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import EartuneError
from eartune.features.extraction import Extraction, Features
from eartune.features.sets import Frontend
from eartune.search.failures import explained
from eartune.search.home import Home
from eartune.search.plan import StudyLike, make_plan
from eartune.search.progress import progress
from eartune.search.workers import Scheduler, WorkerLost, open_workers

# Fewer examples than this are done sooner than a worker starts.
WORTH_WORKERS = 24


@explained()
def extract(
    study: StudyLike,
    *,
    home: str | Path | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
) -> dict[str, int]:
    """Cache all that the study's trials may need; says how many examples missed the cache."""
    plan = make_plan(study, Home.at(home))
    extraction = Extraction(plan.corpora, plan.frontend)
    with open_workers(workers, scheduler) as pool:
        extraction.start(pool.executor)
        finish(extraction)
    return {"examples": sum(map(len, plan.corpora)), "extracted": extraction.misses}


def features_of(corpora: Sequence[Corpus], frontend: Frontend) -> list[Features]:
    extraction = Extraction(corpora, frontend)
    with open_workers() as pool:
        if extraction.misses >= WORTH_WORKERS:
            extraction.start(pool.executor)
        return finish(extraction)


def finish(extraction: Extraction) -> list[Features]:
    with progress("Extracting") as update:
        try:
            return extraction.finish(update)
        except (WorkerLost, MemoryError) as error:
            raise EartuneError(
                f"extraction stopped: {error}. Use fewer workers, or cut long clips into segments."
            ) from error
