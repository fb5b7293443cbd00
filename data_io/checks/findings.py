"""What would spoil a study's results, found before any training."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import pandas as pd

from eartune.data_io.checks.shortcuts import find_shortcuts
from eartune.data_io.corpus import PARTS, Corpus
from eartune.data_io.splits.grouping import UNLINKED
from eartune.data_io.splits.identity import plain_id
from eartune.data_io.splits.parts import Split

SILENT_LEVEL = -70.0
CLIPPED_SHARE = 0.01
FEW_EXAMPLES = 5
TIED_SHARE = 0.9
_NAMED = 5


class Finding(NamedTuple):
    """One thing that a reader of the results should know. docs/splits.md lists the kinds."""

    kind: str
    message: str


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
            *_tied_classes(corpus),
            *_levels(corpus),
            *_small_classes(corpus, split, fold_count),
            *_shortcuts(corpus, split),
        ]
        findings[corpus.name] = [Finding(kind, f"{corpus.name}: {text}") for kind, text in found]
    return findings


def _duplicates(corpus: Corpus) -> Iterator[Finding]:
    copies = corpus.examples[corpus.examples["key"].duplicated(keep=False)]
    if copies.empty:
        return
    what = "audio" if copies["seconds"].notna().any() else "values"
    keys = copies["key"].unique()
    for key in keys[:_NAMED]:
        same = copies[copies["key"] == key]
        labels = sorted(same["label"].unique())
        clash = f", but different labels ({', '.join(labels)})" if len(labels) > 1 else ""
        yield Finding("duplicate", f"{_rows(same)} have identical {what}{clash}")
    if len(keys) > _NAMED:
        yield Finding("duplicate", f"{len(keys) - _NAMED} more sets of rows have identical {what}")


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
            f"it shares {_some(sharing_examples)}, so these corpora are split together",
        )
    if sharing_people:
        yield Finding(
            "shared-speakers",
            f"it shares {_some(sharing_people)}, since equal ids from one file are one person; if "
            "each corpus numbers its own, set `local_speaker_ids: true` for each",
        )
    if sharing_ids:
        yield Finding(
            "equal-speaker-ids",
            f"the {corpus.unit} ids {_some(sorted(equal_ids))} also occur in {_some(sharing_ids)}, "
            "from another file, and count as other people unless they share examples; if they are "
            "the same people, join the files and cut the corpora with `where`",
        )


def _test_part(split: Split) -> Iterator[Finding]:
    if not len(split.test):
        yield Finding(
            "no-test-part",
            "the given split has no test part, so `evaluate` needs a manifest to score",
        )
    elif split.test_from_train:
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
    by_part = pd.concat([groups.iloc[getattr(split, part)].drop_duplicates() for part in PARTS])
    if split.speaker_dependent:
        shared = sorted(by_part[by_part.duplicated()].unique())
        reason = f"another corpus has some of its {corpus.unit}s in another part"
        if shared:
            reason = f"several parts hold {corpus.unit} {_some(shared)}"
        yield Finding("speakers-across-parts", f"results are speaker-dependent, since {reason}")
    # A spreadsheet turns 03 into 3, and a joined manifest then has one person twice.
    names = by_part.drop_duplicates().sort_values()
    if alike := names[names.map(plain_id).duplicated(keep=False)].tolist():
        yield Finding(
            "similar-speakers",
            f"{_some(sorted(alike, key=plain_id))} differ only in zeros, yet count as different "
            f"{corpus.unit}s",
        )


def _tied_classes(corpus: Corpus) -> Iterator[Finding]:
    if corpus.unit == "example":
        return
    counts = corpus.examples.groupby(["label", "group"]).size()
    for label, by_speaker in counts.groupby("label"):
        if by_speaker.max() >= TIED_SHARE * by_speaker.sum():
            _, speaker = by_speaker.idxmax()
            yield Finding(
                "class-tied-to-speaker",
                f"{by_speaker.max()} of the {by_speaker.sum()} examples of {label} come from "
                f"{corpus.unit} {speaker}, so a model may learn the voice for the class",
            )

    sizes = counts.groupby("group").sum()
    # A single example says nothing of whether a speaker keeps to a class.
    has_one_class = (counts.groupby("group").max() >= TIED_SHARE * sizes) & (sizes > 1)
    # Where one class is that common, speakers have just that one with no tie at all.
    is_dominated = counts.groupby("label").sum().max() >= TIED_SHARE * len(corpus)
    is_exclusive = len(counts) == len(sizes)
    if has_one_class.mean() > 0.5 and (is_exclusive or not is_dominated):
        yield Finding(
            "speakers-of-one-class",
            f"{has_one_class.sum()} of the {len(sizes)} {corpus.unit}s have one class each (in "
            f"{TIED_SHARE:.0%} or more of their examples), so a model may learn voices or "
            f"recording conditions for classes, and the {corpus.unit}s are the true sample size",
        )


def _levels(corpus: Corpus) -> Iterator[Finding]:
    examples = corpus.examples
    if len(silent := examples[examples["level"] < SILENT_LEVEL]):
        yield Finding("silent", f"silent (under {SILENT_LEVEL:g} dB full scale): {_rows(silent)}")
    if len(clipped := examples[examples["clipped"] > CLIPPED_SHARE]):
        yield Finding("clipped", f"clipped (over {CLIPPED_SHARE:.0%} of samples): {_rows(clipped)}")


def _small_classes(corpus: Corpus, split: Split, fold_count: int) -> Iterator[Finding]:
    scored = {"dev has": split.dev, "test has": split.test}
    if fold_count > 1:
        scored = {"the folds of train and dev have": split.train_and_dev, "test has": split.test}
    for subject, rows in scored.items():
        if not len(rows):
            continue
        counts = corpus.examples["label"].iloc[rows].value_counts().sort_index()
        if absent := [label for label in corpus.classes if label not in counts]:
            yield Finding(
                "absent-class",
                f"{subject} no example of {_some(absent)}, so that score covers only the other "
                "classes",
            )
        if few := [f"{label} ({n})" for label, n in counts[counts < FEW_EXAMPLES].items()]:
            yield Finding(
                "few-examples",
                f"{subject} under {FEW_EXAMPLES} examples of {_some(few)}, so one example moves "
                "UAR by several points",
            )


def _shortcuts(corpus: Corpus, split: Split) -> Iterator[Finding]:
    for name, uar in find_shortcuts(corpus, split.grouping.take(split.train_and_dev)).items():
        yield Finding(
            "shortcut",
            f"{name} alone reaches UAR {uar:.3f} on train and dev, where chance is "
            f"{1 / len(corpus.classes):.3f}; a model must beat that to have learnt more",
        )


def _rows(examples: pd.DataFrame) -> str:
    places = (
        name if name == f"row {row}" else f"{name} (row {row})"
        for name, row in zip(examples["name"], examples["row"], strict=True)
    )
    return _first_of(places, len(examples))


def _some(names: Sequence[str]) -> str:
    return _first_of(names, len(names))


def _first_of(names: Iterable[str], count: int) -> str:
    """The first few of `count` names, as a list in a sentence."""
    shown = list(islice(names, _NAMED))
    if count > _NAMED:
        shown.append(f"{count - _NAMED} more")
    if len(shown) == 1:
        return shown[0]
    return f"{', '.join(shown[:-1])} and {shown[-1]}"
