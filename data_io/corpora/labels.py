"""What a column of labels means: one spelling for each class, and what is no class at all."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import pandas as pd

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, Problem, did_you_mean, some, suggestion
from eartune.data_io.tables.spelling import canonical, respell, tidy

_PLACEHOLDER_WORD = re.compile(r"(?i:unlabell?ed|#n/a|<na>)|NaN")
_PLACEHOLDER_SIGN = re.compile(r"\?+|[-–—]+")
# Each of these is a real class in some corpus, such as `unknown` among spoken commands.
_DOUBTFUL_WORDS = frozenset(
    {"na", "n/a", "nan", "null", "none", "unknown", "unk", "missing", "hidden", "tbd", "xxx", "-1"}
)
_MOST_FRACTIONAL_GRADES = 5  # The clinical dementia rating has 0, 0.5, 1, 2 and 3.
_MOST_WHOLE_GRADES = 20
_MOST_COMPARED = 200  # Labels are compared in pairs.


def map_labels(
    labels: pd.Series, mapping: Mapping[str, str], classes: Sequence[str] = ()
) -> pd.Series:
    """The task's label for each of the corpus's, in the spelling of `classes` or of the map."""
    loose_mapping = {canonical(label): target for label, target in mapping.items()}
    targets = {
        label: mapping.get(label) or loose_mapping.get(canonical(label), label)
        for label in labels.unique()
    }
    spellings = {canonical(target): target for target in sorted(mapping.values())}
    for name in classes:
        spellings.pop(canonical(name), None)
    return respell(labels.map(targets).astype("str"), [*spellings.values(), *classes])


def mistyped_names(
    typed: pd.Series, mapped: pd.Series, mapping: Mapping[str, str], classes: Sequence[str]
) -> list[Problem]:
    """The names under the study's `labels` and `classes` that are near a label but match none.

    A name that matches nothing is fine in itself: a map may serve several corpora, and a
    held-out manifest may lack a class.
    """
    named = set(map(canonical, [*mapping, *mapping.values(), *classes]))
    unnamed = [label for label in typed.unique() if canonical(label) not in named]
    problems: list[Problem] = []
    for key, names, labels in (("labels", mapping, typed), ("classes", classes, mapped)):
        present = set(map(canonical, labels.unique()))
        for name in names:
            if canonical(name) not in present and (hint := did_you_mean(name, unnamed)):
                problems.append((key, f"no row has the label {name}{hint}"))
    return problems


def placeholders(labels: pd.Series, is_test: pd.Series, named: Iterable[str] = ()) -> list[str]:
    """The labels that stand for "not known". Those that the study has `named` never do.

    >>> labels = pd.Series(["yes", "None", "?", "NA"])
    >>> placeholders(labels, is_test=pd.Series([False, False, False, True]))
    ['?', 'NA']
    """
    distinct = list(labels.unique())
    kept = set(map(canonical, named))
    outside_test = set(labels[~is_test].unique())
    # Where other labels are signs too, as with + and - or in SAMPA, a sign is a class.
    signs = [label for label in distinct if label and not re.search(r"\w", label)]
    signs_are_classes = not all(map(_PLACEHOLDER_SIGN.fullmatch, signs))

    def is_placeholder(label: str) -> bool:
        if _PLACEHOLDER_SIGN.fullmatch(label):
            return not signs_are_classes
        is_only_in_test = bool(outside_test) and label not in outside_test
        if is_only_in_test and canonical(label) in _DOUBTFUL_WORDS:
            return True
        return bool(_PLACEHOLDER_WORD.fullmatch(label))

    return [label for label in distinct if is_placeholder(label) and canonical(label) not in kept]


def label_notes(typed: pd.Series, mapped: pd.Series, named: Iterable[str] = ()) -> list[str]:
    """What the user should know of the labels: which were merged, and which may be mistakes."""
    meant = set(map(canonical, named))
    counts = mapped[mapped != ""].value_counts().to_dict()
    notes = []
    if merged := _merged_spellings(typed, mapped):
        notes.append(
            f"Labels that differ only in case or spacing were merged: {some(merged, 6)}. "
            "To keep them apart, list every class under `classes`."
        )
    if alike := _near_pairs(counts, meant):
        notes.append(
            f"Some labels are nearly equal, but they are separate classes: {some(alike, 6)}. "
            "If they mean the same, map one to the other under `labels`."
        )
    doubtful = [label for label in counts if canonical(label) in _DOUBTFUL_WORDS - meant - {"-1"}]
    if doubtful:
        notes.append(
            f"The label {some(doubtful)} is read as a class. If it means that the label is not "
            "known, list the real classes under `classes`."
        )
    return notes


def are_measurements(labels: pd.Series) -> bool:
    """Whether the labels are plainly values on a scale, and not names or numbers of classes.

    They are if all are numbers, and either they have fractions and more values than a rating has
    grades, or they are many whole numbers of which most occur only once or twice.

    >>> are_measurements(pd.Series([str(step / 4) for step in range(17)]))
    True
    >>> are_measurements(pd.Series([str(number) for number in range(50)] * 40))
    False
    """
    counts = labels[labels != ""].value_counts()
    counts = counts[[canonical(label) not in _DOUBTFUL_WORDS - {"-1"} for label in counts.index]]
    if len(counts) <= _MOST_FRACTIONAL_GRADES:
        return False
    numbers = _as_numbers(counts.index)
    if numbers.isna().any():
        return False
    if (numbers % 1 != 0).any():
        return numbers.nunique() > _MOST_FRACTIONAL_GRADES
    return len(counts) > _MOST_WHOLE_GRADES and bool(counts.median() <= 2)


def align_classes(corpora: Sequence[Corpus], classes: Sequence[str] | None = None) -> list[Corpus]:
    """The corpora with one spelling of their classes, which must be the same two or more.

    Pass the study's `classes`, if it lists any. An absent one is then reported, and numbers that
    look like measurements are accepted.
    """
    if classes is None:
        for corpus in corpora:
            _refuse_measurements(corpus)
    all_labels = pd.Series([label for corpus in corpora for label in corpus.classes], dtype="str")
    spellings = list(respell(all_labels, classes or ()).unique())
    aligned = [_with_spellings(corpus, spellings) for corpus in corpora]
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


def _with_spellings(corpus: Corpus, spellings: Sequence[str]) -> Corpus:
    labels = respell(corpus.examples["label"], spellings)
    corpus = replace(corpus, examples=corpus.examples.assign(label=labels))
    if corpus.ratings is None:
        return corpus
    votes = corpus.ratings.assign(value=respell(corpus.ratings["value"], spellings))
    shares = corpus.targets.set_axis(respell(corpus.targets.columns.to_series(), spellings), axis=1)
    return replace(corpus, ratings=votes, targets=shares)


def _refuse_measurements(corpus: Corpus) -> None:
    if are_measurements(corpus.examples["label"]):
        numbers = _as_numbers(corpus.classes)
        raise InputError(
            f"the labels of {corpus.source} look like measurements, not classes: "
            f"{len(numbers)} numbers from {numbers.min():g} to {numbers.max():g}. Predict them "
            "with `kind: regression`, group them into classes with the corpus's `labels`, or list "
            "them under `classes` if each is a class"
        )


def _as_numbers(labels: Iterable[str]) -> pd.Series:
    texts = pd.Series([label.replace(",", ".").replace("−", "-") for label in labels], dtype="str")
    return pd.to_numeric(texts, errors="coerce")


def _merged_spellings(typed: pd.Series, mapped: pd.Series) -> list[str]:
    pairs = pd.DataFrame({"typed": typed.array, "mapped": mapped.array}).drop_duplicates()
    spellings = defaultdict(set)
    for label, target in pairs.itertuples(index=False):
        spellings[canonical(label), target].add(tidy(label))
    return sorted(" = ".join(sorted(group)) for group in spellings.values() if len(group) > 1)


def _near_pairs(counts: Mapping[str, int], meant: set[str]) -> list[str]:
    """Pairs that differ in punctuation, in how a number is written, or by a rare slip."""
    if len(counts) > _MOST_COMPARED:
        return []
    numbers = dict(zip(counts, _as_numbers(counts), strict=True))
    bare = {label: re.sub(r"[.,;:!'\"_]|(?<=\w)-(?=\w)", "", canonical(label)) for label in counts}

    def are_near(common: str, rare: str) -> bool:
        if re.search(r"\d", common + rare):
            return numbers[common] == numbers[rare]
        if bare[common] == bare[rare]:
            return bool(bare[common])
        if 10 * counts[rare] > counts[common] or abs(len(common) - len(rare)) > 1:
            return False
        return difflib.SequenceMatcher(None, bare[common], bare[rare]).ratio() >= 0.8

    return [
        f"{common!r} and {rare!r}"
        for common, rare in combinations(sorted(counts, key=lambda label: -counts[label]), 2)
        if not {canonical(common), canonical(rare)} <= meant and are_near(common, rare)
    ]
