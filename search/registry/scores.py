"""Fair scores for the versions of release 0.1.0, which recorded a network's best epoch."""

from statistics import fmean
from typing import TYPE_CHECKING, Any

from eartune.search.registry.model_version import Version
from eartune.search.storage.home import Home
from eartune.search.tracking.client import trial_runs

if TYPE_CHECKING:
    from mlflow import MlflowClient

Scores = tuple[float, float]
"""A trial's score at its best epoch, and its fair score."""


def fair_dev(version: Version, client: "MlflowClient", home: Home) -> float:
    """The fair score that the version's trial stored.

    An ensemble, or one corpus of several, has none. It loses what its trials gained on average
    from picking their best epoch. If the trials have been erased, the recorded score has to do.
    """
    scores = _from_runs(version, client) or _from_study(version, home)
    if all(best == fair for best, fair in scores):
        return version.dev
    mean_best = fmean(best for best, _ in scores)
    mean_fair = fmean(fair for _, fair in scores)
    return mean_fair + (version.dev - mean_best)


def _from_runs(version: Version, client: "MlflowClient") -> list[Scores]:
    """The runs come first, since they are kept with the registry even where the study is not."""
    best = f"dev_{version.tags['metric']}"
    fair = f"fair_{version.tags['metric']}"
    logged = [run.data.metrics for run in trial_runs(client, version.run_id, version.trials)]
    scores = [(metrics[best], metrics[fair]) for metrics in logged if fair in metrics]
    return scores if len(scores) == len(version.trials) else []


def _from_study(version: Version, home: Home) -> list[Scores]:
    from eartune.search.engine.trial_store import stored_studies

    study = stored_studies(home).get(version.tags["study"])
    if study is None or study.user_attrs.get("eartune", {}).get("id") != version.study_id:
        return []
    stored: list[dict[str, Any]] = [
        trial.user_attrs.get("eartune", {})
        for trial in study.get_trials(deepcopy=False)
        if trial.number in version.trials
    ]
    return [(trial["dev"], trial["fair"]) for trial in stored if trial.get("fair") is not None]
