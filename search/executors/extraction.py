"""Filling the feature cache on the workers, with progress."""

from collections.abc import Sequence

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import EartuneError
from eartune.features.cache import cache_folder
from eartune.features.extraction import Copies, Extraction, Features
from eartune.features.sets import Frontend
from eartune.search.executors.base import WorkerLost
from eartune.search.executors.workers import open_workers
from eartune.search.messages.progress import progress, say

# Fewer examples than this are done sooner than a worker starts.
WORTH_WORKERS = 24
BYTES_WORTH_A_NOTE = 100e6


def features_of(corpora: Sequence[Corpus | Copies], frontend: Frontend) -> list[Features]:
    """Each corpus's features, from the cache or else extracted into it on this machine."""
    extraction = Extraction(corpora, frontend)
    with open_workers() as pool:
        if extraction.misses >= WORTH_WORKERS:
            extraction.start(pool.executor)
        return finish(extraction)


def finish(extraction: Extraction) -> list[Features]:
    """Wait for the extraction, showing its progress, and return each corpus's features."""
    if extraction.disk_bytes >= BYTES_WORTH_A_NOTE:
        megabytes = extraction.disk_bytes / 1e6
        say(f"The features will take about {megabytes:,.0f} MB in {cache_folder()}.")
    with progress("Extracting") as update:
        try:
            return extraction.finish(update)
        except (WorkerLost, MemoryError) as error:
            raise EartuneError(
                f"extraction stopped: {error}. Use fewer workers, or cut long clips into segments."
            ) from error
