"""What a study records in each of its models about the data that it used."""

from typing import Any

import numpy as np

from eartune.data_io.corpus import PARTS, Corpus, Indices
from eartune.models.provenance import feature_versions, versions
from eartune.search.study.plan import Plan


def shared_facts(plan: Plan) -> dict[str, dict[str, Any]]:
    """For each corpus, what the records of all trials share."""
    heard = {
        corpus.name: corpus.examples.iloc[np.concatenate([split.train, split.dev])]
        for corpus, split in zip(plan.corpora, plan.splits, strict=True)
    }
    shared = {
        "task": plan.study.task,
        "study": plan.study.model_dump(mode="json", exclude_defaults=True),
        "home": str(plan.home.path),
        "metric": plan.study.metric,
        "folds": plan.fold_count,
        "heard_groups": {name: sorted(set(own["group"]) - {""}) for name, own in heard.items()},
        "heard_keys": sorted({key for own in heard.values() for key in own["key"]}),
    }
    facts = {}
    for corpus, split, folds in zip(plan.corpora, plan.splits, plan.folds, strict=True):
        parts = {part: corpus.examples["group"].iloc[getattr(split, part)] for part in PARTS}
        facts[corpus.name] = shared | {
            "corpus": corpus.name,
            "unit": corpus.unit,
            "versions": versions() | feature_versions(corpus, plan.frontend),
            "speaker_dependent": split.speaker_dependent,
            "examples": {part: len(groups) for part, groups in parts.items()},
            "groups": {part: sorted(set(groups) - {""}) for part, groups in parts.items()},
            "dev_examples": identities(corpus, np.concatenate([dev for _, dev in folds])),
            "test_examples": identities(corpus, split.test),
        }
    return facts


def identities(corpus: Corpus, rows: Indices | slice = slice(None)) -> list[tuple[str, str]]:
    """Each example's key and speaker, by which it is found again in an edited manifest."""
    return list(corpus.examples[["key", "group"]].iloc[rows].itertuples(index=False, name=None))
