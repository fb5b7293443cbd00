"""Looking up the trials of a stored study."""

from pathlib import Path

from eartune.search.engine.trial_store import Trial, best_first, find_study, finished_trials
from eartune.search.messages.failures import explained
from eartune.search.messages.listing import Listing
from eartune.search.storage.home import Home
from eartune.search.study.settings import Study, read_study


def name_and_storage(study: Study | str | Path | None) -> tuple[str | None, str | None]:
    """From a study, its file or its name."""
    if isinstance(study, str | Path) and Path(study).is_file():
        study = read_study(Path(study))[0]
    if isinstance(study, Study):
        return study.name, study.storage
    return None if study is None else str(study), None


@explained()
def list_trials(
    study: Study | str | Path | None = None, *, home: str | Path | None = None
) -> Listing[Trial]:
    """List the finished trials of a study.

    Args:
        study: A `Study`, its file or its name; by default the newest in the home.
        home: Where results are kept. By default that is `EARTUNE_HOME`, or ./mlruns.

    Returns:
        A list of the trials, best first and the unscored last. Its `to_frame()` is a DataFrame
        with a row for each trial and a column for each parameter.

    >>> [trial.params["model"] for trial in list_trials("svm")]
    ['svm', 'svm', 'svm']
    """
    name, storage = name_and_storage(study)
    trials = finished_trials(find_study(name, Home.at(home), storage))
    return Listing(best_first(trials))
