"""Shuffling a study's labels at the level at which they belong, for a permutation test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Corpus, Indices
from eartune.data_io.splits.parts import Split
from eartune.search.study.plan import Plan


@dataclass(frozen=True)
class LabelLevel:
    """Among what the labels of some rows of a corpus can be exchanged."""

    rows: Indices
    units: Indices
    """For each row, the number of the speaker, decision or example that its label belongs to."""
    blocks: Indices
    """For each row, a number. Units exchange labels only with units of their own block."""
    description: str

    @classmethod
    def of(cls, corpus: Corpus, rows: Indices) -> Self:
        """A label belongs to the speaker, unless most speakers have several."""
        examples = corpus.examples.iloc[rows]
        is_pooled = (examples["decision"] != "").any()
        noun = "decisions" if is_pooled else "examples"
        units = pd.factorize(examples["decision" if is_pooled else "key"], sort=True)[0]
        speakers = pd.factorize(examples["group"], sort=True)[0]
        one_block = np.zeros(len(rows), np.intp)
        if corpus.unit == "example" or speakers.max() >= units.max():
            return cls(rows, units, one_block, f"among {noun}")
        of_units = examples.groupby(units).first()
        labels_of_speaker = of_units.groupby("group")["label"].nunique()
        if (labels_of_speaker > 1).mean() < 0.5:
            return cls(rows, speakers, one_block, f"among {corpus.unit}s")
        return cls(rows, units, speakers, f"among the {noun} of each {corpus.unit}")

    def donors(self, rng: np.random.Generator) -> Indices:
        """For each of `rows`, the row whose label it gets."""
        places_of_unit = pd.Series(self.rows).groupby(self.units).indices
        first_places = np.unique(self.units, return_index=True)[1]
        donors = np.empty_like(self.rows)
        for units in pd.Series(first_places).groupby(self.blocks[first_places]).indices.values():
            for unit, other in zip(units, rng.permutation(units), strict=True):
                places = places_of_unit[unit]
                # Units differ in size, so the other's rows are repeated or cut to fit.
                donors[places] = np.resize(self.rows[places_of_unit[other]], len(places))
        return donors


def permuted(plan: Plan, levels: Sequence[LabelLevel], number: int) -> Plan:
    """The plan with the permutation of this number applied to each corpus's labels."""
    rng = np.random.default_rng([plan.study.seed, number])
    corpora = []
    splits = []
    for corpus, split, level in zip(plan.corpora, plan.splits, levels, strict=True):
        donors = np.arange(len(corpus))
        donors[level.rows] = level.donors(rng)
        corpora.append(_with_labels_of(corpus, donors))
        splits.append(_with_strata_of(split, donors))
    return replace(plan, corpora=corpora, splits=splits)


def _with_labels_of(corpus: Corpus, donors: Indices) -> Corpus:
    shuffled = corpus.take(donors)
    examples = corpus.examples.assign(label=shuffled.examples["label"])
    return replace(corpus, examples=examples, targets=shuffled.targets, ratings=None)


def _with_strata_of(split: Split, donors: Indices) -> Split:
    """Folds must be balanced by the shuffled labels, or chance would score too low in them."""
    table = split.grouping.table
    strata = table["stratum"].loc[donors[table.index]].to_numpy()
    return replace(split, grouping=replace(split.grouping, table=table.assign(stratum=strata)))


def p_value(merit: float, permuted_merits: Sequence[float]) -> float:
    """The share of the labellings, the true one included, that score at least this well.

    >>> p_value(0.8, [0.5, 0.8, 0.4])
    0.5
    """
    worse = np.count_nonzero(np.less(permuted_merits, merit))
    return float(1 - worse / (len(permuted_merits) + 1))
