"""The end of a search: each corpus's winner becomes a version of its registered model."""

import json
import tempfile
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

import numpy as np

from eartune.models.classifier import Classifier
from eartune.models.familiarity import fit_familiarity
from eartune.models.storage import save_classifier
from eartune.search.engine.checkpoints import FolderCheckpoints
from eartune.search.engine.ensembles import Winner, join
from eartune.search.engine.search import Search
from eartune.search.engine.trial_store import ranked
from eartune.search.messages.progress import say
from eartune.search.registry.versions import Registered, Registry
from eartune.search.study.plan import Plan
from eartune.search.tracking.runs import LONGEST_TAG, Measurement, Tracker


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
        tags = _version_tags(plan, index, checkpoints.study_id, winner)
        with tempfile.TemporaryDirectory() as folder:
            save_classifier(_assembled(plan, index, search, checkpoints, winner), Path(folder))
            registered.append(Registry(plan.home).register(name, Path(folder), run_id, tags))
    return registered


def _assembled(
    plan: Plan, index: int, search: Search, checkpoints: FolderCheckpoints, winner: Winner
) -> Classifier:
    examples = search.data.corpora[index]
    parts = [checkpoints.load(trial.number, examples.name) for trial in winner.trials]
    classifier = join(parts, winner.dev, winner.shares)
    has_speakers = plan.corpora[index].unit != "example"
    rows = examples.originals
    speakers = examples.groups[rows].astype(str) if has_speakers else np.full(len(rows), "")
    return replace(
        classifier,
        dev_probabilities=winner.clean_predictions(examples),
        familiarity=fit_familiarity(examples.features.take(rows), speakers, classifier.frontend),
    )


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


def _version_tags(plan: Plan, index: int, study_id: str, winner: Winner) -> dict[str, str]:
    def listed(key: str) -> str:
        return ", ".join(dict.fromkeys(trial.params[key] for trial in winner.trials))

    numbers = "+".join(str(trial.number) for trial in winner.trials)
    # The registry knows a model by this tag, so it must tell blends of the same trials apart.
    identity = f"{study_id}/{numbers}"
    if len(set(winner.shares)) > 1:
        identity += "/" + "+".join(f"{share:g}" for share in winner.shares)
    dev_examples = plan.fingerprint(index, 1)
    if plan.dev_augmentation:
        dev_examples += f" and copies with {'+'.join(plan.dev_augmentation.kinds)}"
    return {
        "checkpoint": identity,
        "study": plan.study.name,
        "trial": numbers,
        "model": listed("model"),
        "features": listed("features"),
        "metric": plan.study.metric,
        "folds": str(plan.fold_count),
        "classes": json.dumps(plan.classes, ensure_ascii=False)[:LONGEST_TAG],
        "dev_examples": dev_examples,
        "dev": repr(winner.dev),
    }
