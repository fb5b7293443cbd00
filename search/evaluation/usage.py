"""What a stored model was trained or tuned on, in the terms that the guard compares."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from eartune.data_io.checks.guard import Identities
from eartune.data_io.corpus import Corpus
from eartune.data_io.splits.identity import (
    content_digests,
    fingerprints,
    known_spellings,
    plain_id,
)
from eartune.search.deployment.model import Model
from eartune.search.evaluation.sources import files_of, readable_corpora, study_sources
from eartune.search.study.records import table_fingerprints


def own_corpus_identities(model: Model, corpus: Corpus) -> tuple[Identities, Identities]:
    """The identities of all examples of the model's own corpus, and of those that it used."""
    record = model.classifier.record
    speakers = corpus.examples["group"]
    # Another corpus from the same file may spell a speaker in another way.
    others = speakers_used_in_related_corpora(model)
    spellings = known_spellings(others, speakers.unique())
    people = [*record.used_groups[record.corpus], *(spellings.get(name, name) for name in others)]
    examples = fingerprints(corpus, model.classifier.frontend.table)
    return _identities(examples, speakers), _identities(_used_examples(model), people)


def manifest_identities(model: Model, corpus: Corpus) -> tuple[Identities, Identities]:
    """The identities of the examples of another file, and of those that the model used."""
    record = model.classifier.record
    columns = model.classifier.frontend.table
    study_files = {file for source in study_sources(model).values() for file in files_of(source)}
    examples = corpus.examples["key"]
    if corpus.source.resolve() not in study_files:
        # Outside the study's own files, equal keys prove a copy only if they are distinctive.
        examples = examples[fingerprints(corpus, columns) != ""]
    if corpus.values.shape[1]:
        # A row's key depends on its speaker, whose column may have been dropped or changed.
        examples = pd.concat([examples, content_digests(corpus, columns)])
    used_examples = [*record.used_keys, *_used_examples(model)]
    speakers = corpus.examples["group"]
    people = speakers[speakers != ""].map(plain_id)
    used_people = [plain_id(name) for names in record.used_groups.values() for name in names]
    return _identities(examples, people), _identities(used_examples, used_people)


def speakers_used_in_related_corpora(model: Model) -> list[str]:
    """The speakers that the model used by way of other corpora from its own corpus's file."""
    record = model.classifier.record
    sources = study_sources(model)
    source = sources.pop(record.corpus)
    if source.local_speaker_ids:
        return []
    return [
        speaker
        for name, other in sources.items()
        if files_of(other) == files_of(source) and not other.local_speaker_ids
        for speaker in record.used_groups[name]
    ]


def _used_examples(model: Model) -> list[str]:
    record = model.classifier.record
    if not any(source.table for source in study_sources(model).values()):
        return record.used_keys
    if record.used_rows is not None:
        return record.used_rows
    # Release 0.1.0 recorded a row only together with its speaker, so its tables are read again.
    corpora = readable_corpora(model)
    rows = [np.flatnonzero(corpus.examples["key"].isin(record.used_keys)) for corpus in corpora]
    return table_fingerprints(corpora, rows) if corpora else []


def _identities(examples: Iterable[str], people: Iterable[str]) -> Identities:
    return Identities(_known(examples), _known(people))


def _known(names: Iterable[str]) -> pd.Series:
    series = pd.Series(names, dtype="str")
    return series[series != ""]
