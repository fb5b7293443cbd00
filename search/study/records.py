"""What a study records in each of its models about the data that it used."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from eartune.data_io.corpus import PARTS, Corpus, Indices
from eartune.data_io.splits.identity import example_identities, fingerprints, shared_columns
from eartune.models.provenance import family_versions, feature_versions, versions
from eartune.search.study.plan import Plan


def shared_facts(plan: Plan) -> dict[str, dict[str, Any]]:
    """For each corpus, the fields of the `Record` that all trials share."""
    used_rows = [split.train_and_dev for split in plan.splits]
    used = {
        corpus.name: corpus.examples.iloc[rows]
        for corpus, rows in zip(plan.corpora, used_rows, strict=True)
    }
    of_study = {
        "task": plan.study.task,
        "study": plan.study.model_dump(mode="json", exclude_defaults=True),
        "home": str(plan.home.path),
        "metric": plan.study.metric,
        "decide_by": plan.study.decide_by,
        "folds": plan.fold_count,
        "split_together": True,
        "used_groups": {name: _speakers(examples) for name, examples in used.items()},
        "used_keys": sorted({key for examples in used.values() for key in examples["key"]}),
        "used_rows": table_fingerprints(plan.corpora, used_rows),
    }
    shared_versions = versions() | family_versions(plan.space.features)
    facts = {}
    for corpus, split, folds in zip(plan.corpora, plan.splits, plan.folds, strict=True):
        parts = {part: corpus.examples.iloc[getattr(split, part)] for part in PARTS}
        facts[corpus.name] = of_study | {
            "corpus": corpus.name,
            "unit": corpus.unit,
            "versions": shared_versions | feature_versions(corpus, plan.frontend),
            "speaker_dependent": split.speaker_dependent,
            "findings": plan.findings[corpus.name],
            "examples": {part: len(examples) for part, examples in parts.items()},
            "groups": {part: _speakers(examples) for part, examples in parts.items()},
            "dev_examples": example_identities(corpus, np.concatenate([dev for _, dev in folds])),
            "dev_folds": [number for number, (_, dev) in enumerate(folds) for _ in dev],
            "test_examples": example_identities(corpus, split.test),
        }
    return facts


def table_fingerprints(corpora: Sequence[Corpus], rows: Sequence[Indices]) -> list[str]:
    """The fingerprints of these rows of each corpus that is a table of features."""
    columns = shared_columns(corpora)
    found: set[str] = set()
    for corpus, rows_of_corpus in zip(corpora, rows, strict=True):
        if corpus.values.shape[1]:
            found.update(fingerprints(corpus, columns).iloc[rows_of_corpus])
    return sorted(found - {""})


def _speakers(examples: pd.DataFrame) -> list[str]:
    return sorted(set(examples["group"]) - {""})
