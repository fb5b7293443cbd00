"""Filling the feature cache on the workers, with progress."""

from collections.abc import Sequence

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import EartuneError
from eartune.features.extraction import Extraction, Features
from eartune.features.sets import Frontend
from eartune.search.executors.base import WorkerLost
from eartune.search.executors.workers import open_workers
from eartune.search.messages.progress import progress

# Fewer examples than this are done sooner than a worker starts.
WORTH_WORKERS = 24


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
