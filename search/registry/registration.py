"""The end of a search: each corpus's winner becomes a version of its registered model."""

import tempfile
from concurrent.futures import Executor
from dataclasses import asdict
from pathlib import Path

from eartune.models.storage import save_classifier
from eartune.search.engine.checkpoints import FolderCheckpoints
from eartune.search.engine.ensembles import Winner
from eartune.search.engine.search import Search
from eartune.search.engine.trial_store import ranked
from eartune.search.messages.progress import say
from eartune.search.registry.assembly import Candidate, assembled, version_tags
from eartune.search.registry.general import general_candidate
from eartune.search.registry.refitting import Refitter
from eartune.search.registry.versions import Registered, Registry
from eartune.search.study.plan import Plan
from eartune.search.tracking.runs import Measurement, Tracker


def register_winners(
    plan: Plan,
    search: Search,
    checkpoints: FolderCheckpoints,
    tracker: Tracker,
    executor: Executor | None,
) -> list[Registered]:
    """Register each corpus's winner.

    Without an executor nothing is trained: lost checkpoints are passed over, and there is no refit.
    """
    refitter = Refitter(search, checkpoints, plan.study.seed, executor) if executor else None
    registered: list[Registered] = []
    for index, corpus in enumerate(plan.study.corpora):
        if (winner := search.winner(executor, corpus)) is None:
            continue
        if not registered:
            _log_best_trial(plan, search, tracker)
        if len(winner.trials) > 1:
            _log_ensemble(plan, corpus, winner, tracker, step=len(search.trials))
        candidate = Candidate(
            f"{corpus}.{plan.study.task}",
            winner,
            assembled(plan, index, search, checkpoints, winner),
            version_tags(plan, index, checkpoints.study_id, winner),
        )
        registered.append(_register(plan, search, tracker, candidate, refitter))
    if executor and (general := general_candidate(plan, search, checkpoints.study_id, executor)):
        registered.append(_register(plan, search, tracker, general, refitter))
    return registered


def _register(
    plan: Plan, search: Search, tracker: Tracker, candidate: Candidate, refitter: Refitter | None
) -> Registered:
    name, winner, classifier, tags = candidate
    registry = Registry(plan.home)
    cost = search.meter.total(winner.trials) if search.meter else None
    if plan.study.refit and not classifier.record.refit:
        refit_tags = tags | {"checkpoint": f"{tags['checkpoint']}/refit", "refit": "true"}
        if registry.holds(name, refit_tags["checkpoint"]):
            tags = refit_tags  # An earlier launch refitted it, and no version will be added.
        elif refitter and (refitted := refitter.refitted(classifier, winner)):
            classifier, cost = refitted
            tags = refit_tags
    if cost:
        tags = tags | {key: repr(amount) for key, amount in asdict(cost).items()}
    run_id = winner.trials[0].run_id
    # An ensemble belongs to the study, as does a trial whose run was deleted in MLflow.
    if len(winner.trials) > 1 or not tracker.is_active(run_id):
        run_id = tracker.run_id
    with tempfile.TemporaryDirectory() as folder:
        save_classifier(classifier, Path(folder))
        return registry.register(name, Path(folder), run_id, tags, plan.study.limits)


def _log_best_trial(plan: Plan, search: Search, tracker: Tracker) -> None:
    trials = search.trials
    best = ranked(trials)[0]
    assert best.result is not None
    scores = best.result.named(plan.study.metric)
    metrics = [Measurement(f"best_{name}", score, len(trials)) for name, score in scores.items()]
    tracker.log(tracker.run_id, metrics, tags={"best_trial": best.number})


def _log_ensemble(plan: Plan, corpus: str, winner: Winner, tracker: Tracker, step: int) -> None:
    metric = f"ensemble_dev_{plan.study.metric}"
    if len(plan.corpora) > 1:
        metric += f"_{corpus}"
    tracker.log(tracker.run_id, [Measurement(metric, winner.dev, step)])
    parts = ", ".join(
        f"{share:.0%} trial {trial.number} ({trial.params['model']})"
        for trial, share in zip(winner.trials, winner.shares, strict=True)
    )
    say(f"{corpus}.{plan.study.task}: an ensemble of {parts} scores {winner.dev:.3f} on dev.")
