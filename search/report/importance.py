"""Which parameters mattered in a search."""

import warnings
from collections.abc import Sequence

import optuna
from optuna.trial import TrialState

from eartune.search.engine.trial_store import Trial, ranked

LEAST_TRIALS = 8
# In a study of twenty trials, the best quarter often shares a value by chance.
TOP_SHARE = 0.5


def importances(study: optuna.Study, trials: Sequence[Trial]) -> dict[str, float]:
    """How far each parameter sets the better half of the trials apart from all of them.

    A pruned trial counts as worse than every complete one. Optuna would leave it out, and with it
    the clearest evidence of which values are bad. One that only ran out of time shows nothing.

    Returns:
        Shares that add up to one, largest first. It is empty where too few trials differ.
    """
    order = ranked(list(trials))
    first_places: dict[float | None, int] = {}
    places = {
        trial.number: first_places.setdefault(trial.dev, place) for place, trial in enumerate(order)
    }
    places |= {trial.number: len(order) for trial in trials if _was_behind(trial)}
    if len(places) < LEAST_TRIALS or len(set(places.values())) < 2:
        return {}

    by_place = optuna.create_study(direction="minimize")
    for trial in study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED]):
        if trial.number in places:
            by_place.add_trial(
                optuna.create_trial(
                    value=places[trial.number],
                    params=trial.params,
                    distributions=trial.distributions,
                )
            )
    # The top must leave out the last place, which many trials may share.
    last_place = max(places.values())
    top_share = min(TOP_SHARE, (last_place - 0.5) / len(places))
    with warnings.catch_warnings(action="ignore"):  # Optuna calls the evaluator experimental.
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=top_share)
        return optuna.importance.get_param_importances(by_place, evaluator=evaluator)


def _was_behind(trial: Trial) -> bool:
    return trial.state == "pruned" and trial.is_informative
