"""`extract`: filling the feature cache ahead of a search."""

from pathlib import Path

from eartune.features.extraction import Extraction
from eartune.search.executors.extraction import finish
from eartune.search.executors.workers import Scheduler, open_workers
from eartune.search.messages.failures import explained
from eartune.search.storage.home import Home
from eartune.search.study.plan import StudyLike, make_plan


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
