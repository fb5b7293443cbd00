"""Findings on a corpus's labels: whom they belong to, what is rare, and what gives them away."""

from collections.abc import Iterator
from itertools import groupby

import pandas as pd

from eartune.data_io.checks.agreement import agreement
from eartune.data_io.checks.matching import group_differences
from eartune.data_io.checks.shortcuts import Shortcut, try_shortcuts
from eartune.data_io.checks.wording import NAMED, Finding, listed
from eartune.data_io.corpus import Corpus
from eartune.data_io.splits.parts import Split

FEW_EXAMPLES = 5
TIED_SHARE = 0.9
LOW_ALPHA = 0.2


def label_findings(corpus: Corpus, split: Split, fold_count: int) -> Iterator[Finding]:
    """With a `fold_count` above 1, trials are scored on all of train and dev."""
    labelled = corpus.labelled()
    if corpus.unit != "example" and corpus.kind != "regression":
        yield from _tied_classes(labelled)
    if corpus.kind == "classification" and corpus.unit != "example" and not _decides(corpus):
        yield from _speakers_of_one_class(labelled)
    yield from _decisions(labelled)
    yield from _low_agreement(labelled)

    searched = ("dev has", split.dev)
    if fold_count > 1:
        searched = ("the folds of train and dev have", split.train_and_dev)
    for subject, rows in (searched, ("test has", split.labelled_test)):
        if len(rows) and corpus.kind == "regression":
            yield from _flat_targets(corpus.take(rows), subject)
        elif len(rows):
            yield from _small_classes(corpus.take(rows), corpus.classes, subject)
    shortcuts = try_shortcuts(corpus, split.grouping.take(split.train_and_dev))
    yield from _shortcuts(shortcuts)
    if corpus.kind == "classification":
        confounds = {shortcut.name for shortcut in shortcuts if shortcut.is_telling}
        yield from _unmatched_groups(labelled, confounds)


def label_belongs_to_speaker(corpus: Corpus) -> bool:
    """Whether each speaker has one label, such as a diagnosis, though most have several clips."""
    if corpus.unit != "speaker":
        return False
    labels = corpus.examples[corpus.is_labelled].groupby("group")["label"]
    return bool(labels.nunique().max() == 1 and (labels.size() > 1).mean() >= 0.5)


def memberships(corpus: Corpus) -> pd.Series:
    """Each labelled example's class, or each of its labels, indexed by the example's position."""
    if corpus.kind == "classification":
        return corpus.examples["label"][corpus.is_labelled]
    positions, labels = (corpus.targets.to_numpy() == 1).nonzero()
    return pd.Series(corpus.targets.columns[labels], positions, dtype="str", name="label")


def _decides(corpus: Corpus) -> bool:
    return bool((corpus.examples["decision"] != "").any())


def _counts_by_speaker(corpus: Corpus) -> pd.Series:
    pairs = memberships(corpus).to_frame().join(corpus.examples["group"])
    return pairs.groupby(["label", "group"]).size()


def _tied_classes(corpus: Corpus) -> Iterator[Finding]:
    for label, by_speaker in _counts_by_speaker(corpus).groupby("label"):
        if by_speaker.max() >= TIED_SHARE * by_speaker.sum():
            _, speaker = by_speaker.idxmax()
            yield Finding(
                "class-tied-to-speaker",
                f"{by_speaker.max()} of the {by_speaker.sum()} examples of {label} come from "
                f"{corpus.unit} {speaker}, so a model may learn the voice for the class",
            )


def _speakers_of_one_class(corpus: Corpus) -> Iterator[Finding]:
    counts = _counts_by_speaker(corpus)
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


def _decisions(corpus: Corpus) -> Iterator[Finding]:
    if not _decides(corpus):
        if label_belongs_to_speaker(corpus):
            yield Finding(
                "decide-by",
                "the label belongs to the speaker; with `decide_by: speaker`, each person gets one "
                "decision and counts once, however many clips they have",
            )
        return
    labels = corpus.examples.groupby("decision")["label"].nunique()
    if varying := labels.index[labels > 1].tolist():
        yield Finding(
            "varying-target",
            f"the clips of {listed(varying)} differ in their values, so each is scored against "
            "the mean of its clips",
        )


def _low_agreement(corpus: Corpus) -> Iterator[Finding]:
    low = [
        f"{found.target} ({found.alpha:.2f})"
        for found in agreement(corpus)
        if found.alpha is not None and found.alpha < LOW_ALPHA
    ]
    if low:
        yield Finding(
            "low-agreement",
            f"Krippendorff's alpha is under {LOW_ALPHA} for {listed(low)}, so single ratings are "
            "mostly noise, and only the verdict of many raters can be learnt",
        )


def _flat_targets(part: Corpus, subject: str) -> Iterator[Finding]:
    targets = (
        part.targets.groupby(part.examples["decision"]).mean() if _decides(part) else part.targets
    )
    distinct = targets.nunique()
    if flat := distinct.index[distinct < 2].tolist():
        yield Finding(
            "flat-target",
            f"{subject} under two different values of {listed(flat)}, so it has no correlation "
            "there; write a label that is not known as `?`",
        )


def _small_classes(part: Corpus, classes: list[str], subject: str) -> Iterator[Finding]:
    labels = memberships(part)
    noun = "example"
    if _decides(part):
        noun = "decision"
        labels = labels.to_frame().join(part.examples["decision"]).drop_duplicates()["label"]
    counts = labels.value_counts().sort_index()
    if absent := [label for label in classes if label not in counts]:
        yield Finding(
            "absent-class",
            f"{subject} no example of {listed(absent)}, so that score covers only the other "
            "classes",
        )
    if few := [f"{label} ({count})" for label, count in counts[counts < FEW_EXAMPLES].items()]:
        yield Finding(
            "few-examples",
            f"{subject} under {FEW_EXAMPLES} {noun}s of {listed(few)}, so one {noun} moves the "
            "score by several points",
        )


def _unmatched_groups(corpus: Corpus, confounds: set[str]) -> Iterator[Finding]:
    """The `confounds` have a finding of their own."""
    people = corpus.examples["decision" if corpus.unit == "example" else "group"]
    if (people == "").any() or corpus.examples["label"].groupby(people).nunique().max() > 1:
        return
    described = []
    for difference in group_differences(corpus, people):
        if difference.column not in confounds:
            means = [f"{label} {mean:.3g}" for label, mean in difference.means.items()]
            facts = ", ".join([*means[:NAMED], f"p = {difference.p_value:.2g}"])
            among = f" among {difference.among}" if difference.among else ""
            described.append(f"{difference.column}{among} ({facts})")
    if described:
        yield Finding(
            "unmatched-groups",
            f"the classes differ in {listed(described)}; a model may hear that in place of the "
            "label, so report it, or match the groups with `exclude`",
        )


def _shortcuts(shortcuts: list[Shortcut]) -> Iterator[Finding]:
    """One finding for each property of the audio, and one for all the columns."""
    telling = [shortcut for shortcut in shortcuts if shortcut.is_telling]
    best = [
        max(of_property, key=lambda shortcut: shortcut.score)
        for _, of_property in groupby(telling, lambda shortcut: (shortcut.origin, shortcut.name))
    ]
    columns = []
    for shortcut in sorted(best, key=lambda shortcut: -shortcut.score):
        score = f"{shortcut.metric} {shortcut.score:.3f}"
        if shortcut.target:
            score += f" for {shortcut.target}"
        if shortcut.origin == "column":
            columns.append(f"{shortcut.name} ({score})")
            continue
        yield Finding(
            "shortcut",
            f"{shortcut.name} alone reaches {score} on train and dev, where chance is "
            f"{shortcut.chance:.3f}; a model must beat that to have learnt more",
        )
    if columns:
        yield Finding(
            "confound",
            f"a column alone gives the label away on train and dev: {listed(columns)}, where "
            f"chance is {best[0].chance:.3f}; if it can be heard, a model may learn it in place "
            "of the label, so compare scores within its values with `evaluate --by`",
        )
