"""From a search's winner to the classifier that is registered, and the tags that describe it."""

import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eartune.models.classifier import Classifier
from eartune.models.familiarity import fit_familiarity
from eartune.search.engine.checkpoints import FolderCheckpoints
from eartune.search.engine.ensembles import Winner, join
from eartune.search.engine.search import Search
from eartune.search.study.plan import Plan, digest
from eartune.search.study.settings import Study
from eartune.search.tracking.runs import LONGEST_TAG


class Candidate(NamedTuple):
    """A winner that is ready to become a version of the model with this name."""

    name: str
    winner: Winner
    classifier: Classifier
    tags: dict[str, str]


def assembled(
    plan: Plan, index: int, search: Search, checkpoints: FolderCheckpoints, winner: Winner
) -> Classifier:
    """The winner as one classifier for the plan's corpus of this number."""
    examples = search.data.corpora[index]
    parts = [checkpoints.load(trial.number, examples.name) for trial in winner.trials]
    classifier = join(parts, winner.dev, winner.shares)
    has_speakers = plan.corpora[index].unit != "example"
    rows = examples.originals
    speakers = examples.groups[rows].astype(str) if has_speakers else np.full(len(rows), "")
    seed = winner.trials[0].seed_in(plan.study.seed)
    return replace(
        classifier.with_task(winner.task(search.data, examples)),
        record=classifier.record.model_copy(update={"seed": seed}),
        dev_probabilities=winner.clean_predictions(examples),
        familiarity=fit_familiarity(examples.features.take(rows), speakers, classifier.frontend),
    )


def version_tags(plan: Plan, index: int, study_id: str, winner: Winner) -> dict[str, str]:
    """What the registry keeps about the winner on the plan's corpus of this number."""

    def listed(key: str) -> str:
        return ", ".join(dict.fromkeys(trial.params[key] for trial in winner.trials))

    numbers = "+".join(str(trial.number) for trial in winner.trials)
    # The registry knows a model by this tag, so it must tell blends of the same trials apart.
    identity = f"{study_id}/{numbers}"
    if len(set(winner.shares)) > 1:
        identity += "/" + "+".join(f"{share:g}" for share in winner.shares)
    threshold = _threshold(plan.study)
    if threshold:
        identity += f"/{digest([threshold])}"
    dev_examples = plan.fingerprint(index, 1)
    if plan.dev_augmentation:
        dev_examples += f" and copies with {'+'.join(plan.dev_augmentation.kinds)}"
    tags = {
        "checkpoint": identity,
        "study": plan.study.name,
        "trial": numbers,
        "model": listed("model"),
        "features": listed("features"),
        "kind": plan.task.kind,
        "metric": plan.study.metric,
        "better": "higher" if plan.task.metrics[plan.study.metric].higher_is_better else "lower",
        "decide_by": (plan.study.decide_by or "").lower(),
        "threshold": threshold,
        "folds": str(plan.fold_count),
        "classes": json.dumps(plan.classes, ensure_ascii=False)[:LONGEST_TAG],
        "dev_examples": dev_examples,
        "dev": repr(winner.dev),
    }
    return {name: value for name, value in tags.items() if value}


def _threshold(study: Study) -> str:
    """What the study asks of its model's answers. It may change while the trials stay the same."""
    stated = study.model_dump(mode="json", include={"threshold", "positive"}, exclude_none=True)
    return json.dumps(stated, ensure_ascii=False) if stated else ""
