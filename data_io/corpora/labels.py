"""One spelling for each label, within a corpus and across corpora."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, Problem, did_you_mean, suggestion


def canonical(text: str) -> str:
    """What stays of a label without its case and spacing.

    >>> canonical(" Non  Competitive") == canonical("noncompetitive")
    True
    """
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def respell(texts: pd.Series, preferred: Sequence[str] = ()) -> pd.Series:
    """Give texts that fold alike one spelling: the preferred one, or else the commonest."""
    counts = texts.value_counts()
    spellings = {canonical(text): text for text in preferred}
    for _, text in sorted(zip(counts, counts.index, strict=True), reverse=True):
        spellings.setdefault(canonical(text), " ".join(unicodedata.normalize("NFC", text).split()))
    return texts.map({text: spellings[canonical(text)] for text in counts.index}).astype("str")


def map_labels(
    labels: pd.Series, mapping: Mapping[str, str], classes: Sequence[str] | None
) -> tuple[pd.Series, list[Problem]]:
    """The task's label for each of the corpus's, and the names in the study that look mistyped.

    A name that matches nothing is fine in itself: a map may serve several corpora, and a
    held-out manifest may lack a class.
    """
    targets = {canonical(own): task for own, task in mapping.items()}
    own_labels = list(labels.unique())
    mapped = labels.map({own: targets.get(canonical(own), own) for own in own_labels}).astype("str")
    mapped = respell(mapped, [*sorted(mapping.values()), *(classes or ())])

    named = {*targets, *map(canonical, [*mapping.values(), *(classes or ())])}
    unnamed = [own for own in own_labels if canonical(own) not in named]
    problems: list[Problem] = []
    for key, names, found in (
        ("labels", mapping, own_labels),
        ("classes", classes, mapped.unique()),
    ):
        present = set(map(canonical, found))
        for name in names or ():
            if canonical(name) not in present and (hint := did_you_mean(name, unnamed)):
                problems.append((key, f"no row has the label {name}{hint}"))
    return mapped, problems


def align_classes(corpora: Sequence[Corpus], classes: Sequence[str] | None = None) -> list[Corpus]:
    """The corpora with one spelling of their classes, which must be the same two or more.

    Pass the study's `classes`, if it lists any, to have an absent one reported.
    """
    everyone = pd.Series([label for corpus in corpora for label in corpus.classes], dtype="str")
    spellings = list(respell(everyone, classes or ()).unique())
    aligned = [
        replace(c, examples=c.examples.assign(label=respell(c.examples["label"], spellings)))
        for c in corpora
    ]
    if any(len(corpus.classes) != len(spellings) for corpus in aligned):
        sides = "".join(f"\n  {corpus.name}: {', '.join(corpus.classes)}" for corpus in aligned)
        raise InputError(
            f"the corpora's classes differ:{sides}\n"
            "Map labels with each corpus's `labels`, or keep the shared ones with `classes`."
        )
    for name in classes or ():
        if name not in spellings:
            raise InputError(
                f"classes: no example has the label {name}{suggestion(name, spellings)}"
            )
    if len(spellings) == 1:
        raise InputError(
            f"{aligned[0].source} has a single class, {spellings[0]}; two or more are needed"
        )
    return aligned
