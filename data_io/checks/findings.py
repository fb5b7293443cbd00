"""What would spoil a study's results, found before any training."""

from collections.abc import Iterator, Sequence

import pandas as pd

from eartune.data_io.checks.label_findings import FEW_EXAMPLES as FEW_EXAMPLES
from eartune.data_io.checks.label_findings import label_findings
from eartune.data_io.checks.wording import NAMED, listed, listed_rows
from eartune.data_io.checks.wording import Finding as Finding
from eartune.data_io.corpus import Corpus
from eartune.data_io.splits.grouping import UNLINKED
from eartune.data_io.splits.identity import plain_id
from eartune.data_io.splits.parts import Split

SILENT_LEVEL = -70.0
CLIPPED_SHARE = 0.01


def check_corpora(
    corpora: Sequence[Corpus], splits: Sequence[Split], fold_count: int
) -> dict[str, list[Finding]]:
    """The findings on each of a study's surveyed corpora, by its name.

    With a `fold_count` above 1, trials are scored on all of train and dev.
    """
    findings = {}
    for corpus, split in zip(corpora, splits, strict=True):
        others = [pair for pair in zip(corpora, splits, strict=True) if pair[0] is not corpus]
        found = [
            *(Finding("reading", note.removesuffix(".")) for note in corpus.notes),
            *_duplicates(corpus),
            *_shared_with_others(corpus, split, others),
            *_test_part(split),
            *_speakers(corpus, split),
            *_given_folds(corpus, split),
            *_levels(corpus),
            *label_findings(corpus, split, fold_count),
        ]
        findings[corpus.name] = [Finding(kind, f"{corpus.name}: {text}") for kind, text in found]
    return findings


def _duplicates(corpus: Corpus) -> Iterator[Finding]:
    copies = corpus.examples[corpus.examples["key"].duplicated(keep=False)]
    if copies.empty:
        return
    what = "audio" if copies["seconds"].notna().any() else "values"
    keys = copies["key"].unique()
    for key in keys[:NAMED]:
        same = copies[copies["key"] == key]
        labels = sorted(set(same["label"]) - {""})
        clash = f", but different labels ({', '.join(labels)})" if len(labels) > 1 else ""
        yield Finding("duplicate", f"{listed_rows(same)} have identical {what}{clash}")
    if len(keys) > NAMED:
        yield Finding("duplicate", f"{len(keys) - NAMED} more sets of rows have identical {what}")


def _shared_with_others(
    corpus: Corpus, split: Split, others: Sequence[tuple[Corpus, Split]]
) -> Iterator[Finding]:
    if not others:
        return
    table = split.grouping.table
    examples = table["example"][table["example"] != UNLINKED]
    people = table["person"][table["person"] != UNLINKED]
    speakers = {plain_id(name): name for name in corpus.examples["group"].unique() if name}
    sharing_examples, sharing_people, sharing_ids = [], [], []
    equal_ids: set[str] = set()
    for other, other_split in others:
        other_table = other_split.grouping.table
        if count := examples.isin(other_table["example"]).sum():
            sharing_examples.append(f"{count} examples with {other.name}")
        if count := people[people.isin(other_table["person"])].nunique():
            sharing_people.append(f"{count} {corpus.unit}s with {other.name}")
        if other.source.resolve() != corpus.source.resolve():
            other_ids = {plain_id(name) for name in other.examples["group"].unique() if name}
            if ids := other_ids & speakers.keys():
                sharing_ids.append(other.name)
                equal_ids.update(speakers[plain] for plain in ids)
    if sharing_examples:
        yield Finding(
            "shared-examples",
            f"it shares {listed(sharing_examples)}, so these corpora are split together",
        )
    if sharing_people:
        yield Finding(
            "shared-speakers",
            f"it shares {listed(sharing_people)}, since equal ids from one file are one person; if "
            "each corpus numbers its own, set `local_speaker_ids: true` for each",
        )
    if sharing_ids:
        yield Finding(
            "equal-speaker-ids",
            f"the {corpus.unit} ids {listed(sorted(equal_ids))} also occur in "
            f"{listed(sharing_ids)}, from another file, and count as other people unless they "
            "share examples; if they are the same people, join the files and cut the corpora with "
            "`where`",
        )


def _test_part(split: Split) -> Iterator[Finding]:
    if not len(split.test):
        yield Finding(
            "no-test-part",
            "the given split has no test part, so `evaluate` needs a manifest to score",
        )
    elif unlabelled := len(split.test) - len(split.labelled_test):
        yield Finding(
            "unlabelled-test",
            f"{unlabelled} of the {len(split.test)} test rows have no label, so they are never "
            "scored; `predict --part test` answers them",
        )
    if split.test_from_train:
        yield Finding(
            "test-from-train",
            "earlier studies drew its test part from rows declared as train, and that draw is "
            "kept; give the corpus a new name to have the parts as declared",
        )


def _speakers(corpus: Corpus, split: Split) -> Iterator[Finding]:
    if corpus.unit == "example":
        yield Finding(
            "no-speakers",
            "speakers are unknown, so the split is by example and results are speaker-dependent",
        )
        return
    groups = corpus.examples["group"]
    parts = (split.train, split.dev, split.labelled_test)
    by_part = pd.concat([groups.iloc[rows].drop_duplicates() for rows in parts])
    if split.speaker_dependent:
        shared = sorted(by_part[by_part.duplicated()].unique())
        reason = f"another corpus has some of its {corpus.unit}s in another part"
        if shared:
            reason = f"several parts hold {corpus.unit} {listed(shared)}"
        yield Finding("speakers-across-parts", f"results are speaker-dependent, since {reason}")
    # A spreadsheet turns 03 into 3, and a joined manifest then has one person twice.
    names = by_part.drop_duplicates().sort_values()
    if alike := names[names.map(plain_id).duplicated(keep=False)].tolist():
        yield Finding(
            "similar-speakers",
            f"{listed(sorted(alike, key=plain_id))} differ only in zeros, yet count as different "
            f"{corpus.unit}s",
        )


def _given_folds(corpus: Corpus, split: Split) -> Iterator[Finding]:
    grouping = split.grouping.take(split.train_and_dev)
    has_no_fold = grouping.table["fold"] == UNLINKED
    if has_no_fold.all() or (grouping.given_folds and len(grouping.relatives) == 1):
        return
    if has_no_fold.any():
        lacking = corpus.examples.iloc[sorted(grouping.rows[has_no_fold])]
        reason = f"there is no fold for {listed_rows(lacking)}"
    elif grouping.straddles_folds("person"):
        reason = f"some {corpus.unit}s are in several of them"
    elif grouping.straddles_folds("decision"):
        reason = "the clips of one decision are in several of them"
    elif len(grouping.relatives) > 1:
        reason = "its folds are drawn together with another corpus's"
    else:
        reason = "identical examples are in several of them; leave the copies out with `exclude`"
    yield Finding("unused-folds", f"the given folds are not used, since {reason}")


def _levels(corpus: Corpus) -> Iterator[Finding]:
    examples = corpus.examples
    if len(silent := examples[examples["level"] < SILENT_LEVEL]):
        yield Finding(
            "silent", f"silent (under {SILENT_LEVEL:g} dB full scale): {listed_rows(silent)}"
        )
    if len(clipped := examples[examples["clipped"] > CLIPPED_SHARE]):
        yield Finding(
            "clipped", f"clipped (over {CLIPPED_SHARE:.0%} of samples): {listed_rows(clipped)}"
        )
