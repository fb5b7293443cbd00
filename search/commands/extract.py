"""`extract`: filling the feature cache ahead of a search, and handing the features out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.corpus import PARTS
from eartune.data_io.errors import InputError
from eartune.features.extraction import Extraction, Features
from eartune.features.sets import FROM_WORDS, kind_of
from eartune.search.executors.extraction import finish
from eartune.search.executors.workers import Scheduler, open_workers
from eartune.search.messages.failures import explained
from eartune.search.storage.home import Home
from eartune.search.study.features import StudyExtraction
from eartune.search.study.plan import Plan, StudyLike, make_plan


@explained()
def extract(
    study: StudyLike,
    *,
    home: str | Path | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    as_frame: bool = False,
) -> dict[str, int] | pd.DataFrame:
    """Extract all the features that a study's trials may need, and keep them in the cache.

    Args:
        study: A study, or the path of its file.
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.
        workers: How many worker processes to use; by default one for each core.
        scheduler: The address of a Dask scheduler, or a Dask client, whose workers do the work.
        as_frame: Whether to return the features. Only the sets that have one vector for each
            example are then extracted, and no degraded copies.

    Returns:
        The number of `examples` in the study, and how many of them had to be `extracted`. With
        `as_frame`, a DataFrame with a row for each example in the order of the user's table: its
        `corpus`, `row`, `file`, `speaker`, `part` and `label` or targets, and then its features.

    >>> extract("svm.yaml", workers=1)["examples"]
    60
    """
    plan = make_plan(study, Home.at(home))
    if as_frame:
        sets = _vector_sets(plan)
        extraction = Extraction(plan.corpora, plan.frontend.only(sets))
    else:
        extraction = StudyExtraction(plan)
    with open_workers(workers, scheduler) as pool:
        extraction.start(pool.executor)
        features = finish(extraction)
    if not as_frame:
        return {"examples": sum(map(len, plan.corpora)), "extracted": extraction.misses}
    frames = [
        pd.concat([_about(plan, index), *_feature_tables(plan, sets, of_corpus)], axis=1)
        for index, of_corpus in enumerate(features)
    ]
    return pd.concat(frames, ignore_index=True)


def _vector_sets(plan: Plan) -> list[str]:
    """A vocabulary is fitted by each trial, so words have no features of their own."""
    names = list(plan.frontend.sets)
    sets = [name for name in names if kind_of(name) == "vectors" and name not in FROM_WORDS]
    if not sets:
        raise InputError(
            "a DataFrame needs features with one vector for each example, such as egemaps or "
            f"embeddings, but the study has only {', '.join(names)}"
        )
    return sets


def _about(plan: Plan, index: int) -> pd.DataFrame:
    """What each example of one of the plan's corpora is."""
    corpus = plan.corpora[index]
    examples = corpus.examples
    parts = np.empty(len(corpus), object)
    for part in PARTS:
        parts[getattr(plan.splits[index], part)] = part
    about = pd.DataFrame(
        {
            "corpus": corpus.name,
            "row": examples["row"],
            "file": examples["name"],
            "speaker": examples["group"],
            "part": parts,
        }
    )
    labels = examples[["label"]] if corpus.kind == "classification" else corpus.targets
    return pd.concat([about, labels], axis=1)


def _feature_tables(plan: Plan, sets: Sequence[str], features: Features) -> list[pd.DataFrame]:
    """A feature's name starts with its set and its speaker's side only where there are several."""
    tables = []
    for name in sets:
        sides = features.numeric[name]
        for number, side in enumerate(sides, 1):
            prefix = f"{name}/" if len(sets) > 1 else ""
            if len(sides) > 1:
                prefix += f"side{number}/"
            vectors = side.vectors(np.arange(len(side)))
            tables.append(
                pd.DataFrame(vectors, columns=plan.frontend.names(name)).add_prefix(prefix)
            )
    return tables
