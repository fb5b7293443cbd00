"""What would spoil a corpus's results, found before any training."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from eartune.data_io.checks.shortcuts import find_shortcuts
from eartune.data_io.corpus import PARTS, Corpus
from eartune.data_io.splits.parts import Split

SILENT_LEVEL = -70.0
CLIPPED_SHARE = 0.01
FEW_EXAMPLES = 5
TIED_SHARE = 0.9
_NAMED = 5
_PROPERTIES = {"seconds": "duration", "level": "level", "rate": "sample rate"}


class Finding(NamedTuple):
    kind: str
    message: str


def check_corpus(corpus: Corpus, split: Split, *, thorough: bool) -> list[Finding]:
    """The findings on a surveyed corpus. Only a thorough check fits models, to find shortcuts."""
    findings = [
        *_duplicates(corpus),
        *_speakers(corpus, split),
        *_tied_classes(corpus),
        *_levels(corpus),
        *_small_classes(corpus, split),
    ]
    if thorough:
        findings += [
            Finding(
                "shortcut",
                f"{_PROPERTIES[column]} alone reaches UAR {uar:.3f} on train and dev, where chance "
                f"is {1 / len(corpus.classes):.3f}; a model must beat that to have learnt more",
            )
            for column, uar in find_shortcuts(corpus, np.r_[split.train, split.dev]).items()
        ]
    return [Finding(kind, f"{corpus.name}: {message}") for kind, message in findings]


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


def _speakers(corpus: Corpus, split: Split) -> Iterator[Finding]:
    if corpus.unit == "example":
        yield Finding(
            "no-speakers",
            "speakers are unknown, so the split is by example and results are speaker-dependent",
        )
        return
    groups = corpus.examples["group"]
    seen = pd.concat([groups.iloc[getattr(split, part)].drop_duplicates() for part in PARTS])
    if shared := sorted(seen[seen.duplicated()].unique()):
        yield Finding(
            "speakers-across-parts",
            f"results are speaker-dependent, since several parts hold {corpus.unit} "
            f"{_some(shared, len(shared))}",
        )
    # A spreadsheet turns 03 into 3, and a joined manifest then has one person twice.
    names = seen.drop_duplicates().sort_values()
    if alike := names[names.str.lstrip("0").duplicated(keep=False)].tolist():
        alike.sort(key=lambda name: name.lstrip("0"))
        yield Finding(
            "similar-speakers",
            f"{_some(alike, len(alike))} differ only in leading zeros, yet count as different "
            f"{corpus.unit}s",
        )


def _tied_classes(corpus: Corpus) -> Iterator[Finding]:
    if corpus.unit == "example":
        return
    for label, groups in corpus.examples.groupby("label")["group"]:
        counts = groups.value_counts()
        if counts.iloc[0] >= TIED_SHARE * len(groups):
            yield Finding(
                "class-tied-to-speaker",
                f"{counts.iloc[0]} of the {len(groups)} examples of {label} come from "
                f"{corpus.unit} {counts.index[0]}, so a model may learn the voice for the class",
            )


def _levels(corpus: Corpus) -> Iterator[Finding]:
    examples = corpus.examples
    if len(silent := examples[examples["level"] < SILENT_LEVEL]):
        yield Finding("silent", f"silent (under {SILENT_LEVEL:g} dB full scale): {_rows(silent)}")
    if len(clipped := examples[examples["clipped"] > CLIPPED_SHARE]):
        yield Finding("clipped", f"clipped (over {CLIPPED_SHARE:.0%} of samples): {_rows(clipped)}")


def _small_classes(corpus: Corpus, split: Split) -> Iterator[Finding]:
    for part, rows in (("dev", split.dev), ("test", split.test)):
        counts = corpus.examples["label"].iloc[rows].value_counts()
        counts = counts.reindex(corpus.classes, fill_value=0)
        if len(few := counts[counts < FEW_EXAMPLES]):
            classes = _some((f"{label} ({count})" for label, count in few.items()), len(few))
            yield Finding(
                "few-examples",
                f"{part} has under {FEW_EXAMPLES} examples of {classes}, so one example moves UAR "
                "by several points",
            )


def _rows(examples: pd.DataFrame) -> str:
    places = (
        name if name == f"row {row}" else f"{name} (row {row})"
        for name, row in zip(examples["name"], examples["row"], strict=True)
    )
    return _some(places, len(examples))


def _some(names: Iterable[str], count: int) -> str:
    shown = [name for _, name in zip(range(_NAMED), names, strict=False)]
    if count > _NAMED:
        shown.append(f"{count - _NAMED} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
