"""The dev and test parts of a model's own corpus, found again in a file that may have changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from eartune.data_io.checks.guard import Identities, find_leaks, guard
from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.errors import InputError
from eartune.data_io.splits.draws import TEST, Mask
from eartune.data_io.splits.given import SplitRequest
from eartune.search.deployment.model import Model
from eartune.search.evaluation.sources import read_again, study_sources
from eartune.search.evaluation.usage import own_corpus_identities
from eartune.search.study.corpora import split_memory


@dataclass(frozen=True)
class HeldOut:
    """Examples that have passed the guard, and so may be scored."""

    corpus: Corpus
    speaker_dependent: bool
    remarks: tuple[str, ...] = ()
    """Sentences on how the examples were chosen."""

    def take(self, rows: Indices, remark: str) -> Self:
        """Just these examples, with a remark that says so if others are left out."""
        remarks = (*self.remarks, remark) if len(rows) < len(self.corpus) else self.remarks
        return replace(self, corpus=self.corpus.take(rows), remarks=remarks)


def held_out_part(model: Model) -> HeldOut:
    """The test part of the model's own corpus, with the rows that were added to it since."""
    record = model.classifier.record
    corpus = read_again(model, record.corpus)
    examples = corpus.examples
    identities, used = own_corpus_identities(model, corpus)
    recorded, _ = find_recorded(corpus, record.test_examples, "test")
    remarks = gone_remarks(len(record.test_examples) - len(recorded))
    if record.general:
        remarks.append(
            f"This is the test part of {record.corpus}, on whose other speakers the general model "
            "was trained. Its dev score is the figure for an unseen corpus."
        )
    if record.adapted_on:
        remarks.append("The model was adapted to another setting than this corpus.")

    is_new = ~examples.index.isin(recorded) & ~examples["key"].isin(record.used_keys).to_numpy()
    in_test, has_part = _present_parts(model, corpus)
    leaked_examples, leaked_people = find_leaks(identities, used)
    is_leaked = examples.index.isin(leaked_examples)
    if not record.speaker_dependent:
        is_leaked |= examples.index.isin(leaked_people)
    added = np.flatnonzero(is_new & in_test & ~is_leaked)
    if len(added):
        remarks.append(f"{len(added)} test examples are new since the search, and are included.")
    if count := np.count_nonzero(in_test & (is_leaked | ~is_new) & ~examples.index.isin(recorded)):
        remarks.append(
            f"{count} examples that are now in the test part are left out, since the model was "
            f"trained or tuned on them or on their {corpus.unit}s."
        )
    if count := np.count_nonzero(is_new & ~has_part):
        remarks.append(
            f"{count} new examples are left out, since they have no part yet: `eartune check` "
            "draws theirs."
        )

    rows = np.union1d(recorded, added)
    if not len(rows) and record.test_examples:
        raise InputError(f"{corpus.source} no longer holds the model's test examples")
    if not len(rows):
        raise InputError(
            f"{record.corpus} has no test part: name a manifest to score, or add rows whose "
            "`split` is test"
        )
    scored = Identities(
        identities.examples[identities.examples.index.isin(rows)],
        identities.people[identities.people.index.isin(rows)],
    )
    shares_speakers = guard(corpus, scored, used, model=model.reference, advice=None)
    return HeldOut(corpus.take(rows), record.speaker_dependent or shares_speakers, tuple(remarks))


def find_recorded(
    corpus: Corpus, recorded: Sequence[tuple[str, str]], part: str
) -> tuple[Indices, Indices]:
    """The rows that hold these keys and speakers, in order, and their places in `recorded`.

    Each is found once. Of rows that are alike, such as those whose features are all missing, the
    ones that are declared as `part` come first, and a test row is the last to stand in for another.
    """
    columns = ["key", "group"]
    declared = corpus.examples["split"]
    preference = np.select([declared == part, declared != "test"], [0, 1], default=2)
    present = corpus.examples[columns].iloc[np.argsort(preference, kind="stable")]
    wanted = pd.DataFrame(list(recorded), columns=columns, dtype="str")
    found = pd.merge(
        present.assign(copy=present.groupby(columns).cumcount()).reset_index(names="row"),
        wanted.assign(copy=wanted.groupby(columns).cumcount()).reset_index(names="place"),
    ).sort_values("row")
    return found["row"].to_numpy(np.intp), found["place"].to_numpy(np.intp)


def gone_remarks(count: int) -> list[str]:
    """A remark on recorded examples that the corpus no longer holds, if there are any."""
    if not count:
        return []
    return [f"{count} of the examples have changed or gone since the search, and are left out."]


def _present_parts(model: Model, corpus: Corpus) -> tuple[Mask, Mask]:
    """Which rows are in the test part now, and which have any part. Nothing is drawn."""
    record = model.classifier.record
    speakers = corpus.examples["group"]
    used_speakers = record.used_groups[record.corpus]
    of_test_speaker = speakers.isin(set(record.groups["test"]) - set(used_speakers)).to_numpy()
    source = study_sources(model)[record.corpus]
    request = SplitRequest(corpus, source, split_memory(model.home, record.corpus))
    try:
        in_test = (request.given == TEST) | (request.remembered == TEST)
    except InputError:  # A speaker whom the study lists has gone, and the lists name all others.
        return of_test_speaker, np.ones(len(corpus), bool)
    has_part = of_test_speaker | speakers.isin(used_speakers).to_numpy() | request.is_remembered
    if TEST not in request.drawn_parts:
        has_part[:] = True
    return in_test | of_test_speaker, has_part | ~request.pool
