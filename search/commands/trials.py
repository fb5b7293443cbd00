"""Looking up the trials of a stored study."""

from pathlib import Path

from eartune.search.engine.trial_store import Trial, find_study, finished_trials, ranked
from eartune.search.messages.failures import explained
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
) -> list[Trial]:
    """The finished trials of a study, or of the newest one: best first, the unscored last."""
    name, storage = name_and_storage(study)
    trials = finished_trials(find_study(name, Home.at(home), storage))
    return ranked(trials) + [trial for trial in trials if trial.result is None]
