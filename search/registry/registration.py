"""The end of a search: each corpus's winner becomes a version of its registered model."""

import tempfile
from concurrent.futures import Executor
from pathlib import Path

from eartune.models.storage import save_classifier
from eartune.search.engine.checkpoints import FolderCheckpoints
from eartune.search.engine.ensembles import Winner
from eartune.search.engine.search import Search
from eartune.search.engine.trial_store import ranked
from eartune.search.messages.progress import say
from eartune.search.registry.assembly import assembled, version_tags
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
    """Register each corpus's winner. Lost checkpoints are trained again if there is an executor."""
    registered: list[Registered] = []
    for index, corpus in enumerate(plan.study.corpora):
        if (winner := search.winner(executor, corpus)) is None:
            continue
        if not registered:
            _log_best_trial(plan, search, tracker)
        name = f"{corpus}.{plan.study.task}"
        run_id = winner.trials[0].run_id
        if len(winner.trials) > 1:
            _log_ensemble(plan, corpus, winner, tracker, step=len(search.trials))
        # An ensemble belongs to the study, as does a trial whose run was deleted in MLflow.
        if len(winner.trials) > 1 or not tracker.is_active(run_id):
            run_id = tracker.run_id
        tags = version_tags(plan, index, checkpoints.study_id, winner)
        with tempfile.TemporaryDirectory() as folder:
            save_classifier(assembled(plan, index, search, checkpoints, winner), Path(folder))
            registered.append(Registry(plan.home).register(name, Path(folder), run_id, tags))
    return registered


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
