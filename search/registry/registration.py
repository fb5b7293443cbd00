"""The end of a search: each corpus's winner becomes a version of its registered model."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eartune.models.storage import load_classifier, save_classifier
from eartune.search.engine.checkpoints import Checkpoints
from eartune.search.engine.ensembles import ensemble, winners
from eartune.search.engine.loop import trial_figures
from eartune.search.engine.trial_store import Trial, TrialStore, ranked
from eartune.search.messages.progress import say
from eartune.search.registry.versions import Registered, Registry
from eartune.search.study.plan import Plan
from eartune.search.tracking.runs import Tracker


def register(
    plan: Plan, ledger: TrialStore, tracker: Tracker, checkpoints: Checkpoints
) -> list[Registered]:
    if not (chosen := winners(ledger.trials, plan.ensemble)):
        return []
    best, registry, registered = ranked(ledger.trials)[0], Registry(plan.home), []
    figures = trial_figures(best, plan).items()
    step, tags = len(ledger.trials), {"best_trial": best.number}
    tracker.log(tracker.run_id, [(f"best_{name}", at, step) for name, at in figures], tags=tags)
    for index, corpus in enumerate(plan.study.corpora):
        trials, name = chosen[corpus], f"{corpus}.{plan.study.task}"
        folders = [checkpoints.folder(trial.number, corpus) for trial in trials]
        if not all(folder.exists() for folder in folders):
            continue  # Ctrl-C came before it could be trained again
        with tempfile.TemporaryDirectory() as scratch:
            folder, dev, run_id = folders[0], (trials[0].scores or {})[corpus], trials[0].run_id
            if len(trials) > 1:
                folder, dev = Path(scratch), _join(plan, index, folders, Path(scratch))
                metric = f"ensemble_dev_{plan.study.metric}" + f"_{corpus}" * (len(chosen) > 1)
                tracker.log(tracker.run_id, [(metric, dev, step)])
                say(f"{name}: the mean of the top {len(trials)} trials scores {dev:.3f} on dev.")
            # An ensemble belongs to the study, as does a trial whose run was deleted in MLflow.
            if len(trials) > 1 or not tracker.is_active(run_id):
                run_id = tracker.run_id
            version = _tags(plan, index, ledger.id, trials) | {"dev": repr(dev)}
            registered.append(registry.register(name, folder, run_id, version))
    return registered


def _join(plan: Plan, index: int, checkpoints: Sequence[Path], folder: Path) -> float:
    """Store the checkpoints' ensemble in `folder`, and return its dev score."""
    rows = np.concatenate([dev for _, dev in plan.folds[index]])
    joined = ensemble(
        list(map(load_classifier, checkpoints)), plan.labels(plan.corpora[index], rows)
    )
    save_classifier(joined, folder)
    return joined.record.dev


def _tags(plan: Plan, index: int, study_id: str, trials: Sequence[Trial]) -> dict[str, str]:
    def listed(key: str) -> str:
        return ", ".join(dict.fromkeys(trial.params[key] for trial in trials))

    numbers = "+".join(str(trial.number) for trial in trials)
    return {
        "checkpoint": f"{study_id}/{numbers}",
        "study": plan.study.name,
        "trial": numbers,
        "model": listed("model"),
        "features": listed("features"),
        "metric": plan.study.metric,
        "folds": str(plan.fold_count),
        "classes": json.dumps(plan.classes, ensure_ascii=False)[:5000],
        "dev_examples": plan.fingerprint(index, 1),
    }
